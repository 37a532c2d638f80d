# Downloads the packages, and unpacks kubeadm without installing it. Standard input belongs to a later script.
exec < /dev/null
manager=$(package_manager)
directory=$(upgrade_dir)

# shellcheck disable=SC2086
fetch_debs() {
  apt-get update -q || :
  packages=$(wanted_packages)
  install_packages --download-only $packages
  apt-get download "$(echo "$packages" | grep ^kubeadm=)"
  dpkg-deb -x kubeadm_*.deb .
}

# shellcheck disable=SC2086
fetch_rpms() {
  kubeadm=kubeadm-${VERSION#v}
  # An index that dnf has cached may be older than the release.
  "$manager" clean expire-cache
  packages=$(wanted_packages)
  # dnf 5 checks signatures only in a transaction, and the kubeadm that is unpacked here runs as root.
  if [ "$manager" = dnf5 ]; then only_download=--setopt=tsflags=test; else only_download=--downloadonly; fi
  install_packages "$only_download" $packages
  # dnf downloads nothing that is installed.
  if is_installed "$kubeadm"; then
    install -D "$(rpm -ql kubeadm | grep '/bin/kubeadm$')" bin/kubeadm
    return
  fi
  has_command cpio || fail_with "there is no cpio to unpack kubeadm's package; install cpio, and run this again"
  if [ "$manager" = dnf5 ]; then
    dnf5 "$(ignore_excludes)" download --destdir="$PWD" --arch="$(rpm -q --qf '%{ARCH}' kubeadm)" "$kubeadm"
  else
    install_packages --downloadonly --downloaddir="$PWD" "$kubeadm"
  fi
  rpm2cpio "$kubeadm"-*.rpm | cpio -id
}

outdated=$(outdated_version)
for file in $(outdated_repositories | cut -d' ' -f2-); do
  copy_aside "$file"
  edited=$(sed "s|core:/stable:/$outdated\b|core:/stable:/${VERSION%.*}|g" "$file")
  printf '%s\n' "$edited" | replace_content "$file"
done
rm -rf "$directory" && mkdir -p "$directory/package" && cd "$directory/package" || exit
if [ "$manager" = apt-get ]; then fetch_debs; else fetch_rpms; fi
mv "$(find . -type f -name kubeadm -path '*/bin/*')" "$directory/kubeadm"
cd / && rm -r "$directory/package"
