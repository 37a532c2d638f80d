if [ -z "$FROM_DIRECTORY" ]; then
  held=$(! has_command apt-mark || apt-mark showhold kubeadm kubelet kubectl)
  # shellcheck disable=SC2119 # It needs no further option.
  install_packages
  echo "$held" | xargs -r apt-mark hold
else
  for name in kubeadm kubelet kubectl; do
    if [ ! -e "$(upgrade_dir)/$name" ] || ! has_command "$name"; then continue; fi
    path=$(readlink -f "$(command -v "$name")")
    copy_aside "$path"
    replace_content "$path" < "$(upgrade_dir)/$name"
  done
fi
require_version kubelet --version
systemctl daemon-reload
systemctl restart "$KUBELET_UNIT"
clear_upgrade_dir
