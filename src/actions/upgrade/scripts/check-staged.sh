# Checks the staged binaries, and pulls the images that match $NEEDED_IMAGES. Standard input is kubeadm's configuration.
directory=$(upgrade_dir)
config=$(cat)
images() { printf '%s\n' "$config" | with_config "$directory/kubeadm" config images "$1"; }

missing_images() {
  all=$(images list)
  for image in $(echo "$all" | grep -E "$NEEDED_IMAGES"); do runtime_has_image "$image" || echo "$image"; done
}

require_version "$directory/kubeadm" version -o short
[ ! -e "$directory/kubelet" ] || require_version "$directory/kubelet" --version

# kubeadm pulls even what is there, which fails where there is no registry.
missing=$(missing_images)
if [ -n "$missing" ]; then
  if has_command crictl; then
    for image in $missing; do run_crictl pull "$image" || :; done
  else
    images pull || :
  fi
  missing=$(missing_images)
  [ -z "$missing" ] || fail_with "these images are missing, and cannot be pulled:" "$missing"
fi
[ -z "$DRY_RUN" ] || "$directory/kubeadm" upgrade plan "$VERSION" --ignore-preflight-errors="$IGNORED_CHECKS"
