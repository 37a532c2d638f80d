if [ -z "$FROM_DIRECTORY" ]; then
  # The holds are gone for a moment, so a second try reads them from the first one's list.
  list=$(upgrade_dir)/held
  if [ -e "$list" ]; then held=$(cat "$list"); else held=$(held_packages); fi
  mkdir -p "$(upgrade_dir)"
  echo "$held" | replace_content "$list"
  packages=$(wanted_packages)
  # shellcheck disable=SC2086
  install_packages $packages
  # shellcheck disable=SC2086
  hold_packages $held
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
