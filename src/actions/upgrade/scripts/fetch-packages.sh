# Downloads the packages, and unpacks kubeadm without installing it. Standard input belongs to a later script.
exec < /dev/null
directory=$(upgrade_dir)
for file in $(repository_files); do
  copy_aside "$file"
  edited=$(sed "s|core:/stable:/v1\.[0-9]*|core:/stable:/${VERSION%.*}|" "$file")
  printf '%s\n' "$edited" | replace_content "$file"
done
rm -rf "$directory" && mkdir -p "$directory/package" && cd "$directory/package" || exit
if [ "$(package_manager)" = apt-get ]; then
  apt-get update -q || :
  install_packages --download-only
  apt-get download "$(wanted_packages | grep ^kubeadm=)"
  dpkg-deb -x kubeadm_*.deb .
else
  install_packages --downloadonly --downloaddir=.
  rpm2cpio kubeadm-*.rpm | cpio -id
fi
mv "$(find . -type f -name kubeadm -path '*/bin/*')" "$directory/kubeadm"
cd / && rm -r "$directory/package"
