# $ENABLED_PODS had their manifests in place, and $RUNNING_PODS had a process.
without_service() { for name; do is_etcd_service "$name" || echo "$name"; done; }

[ -z "$SERVICE_RAN" ] || start_pods etcd
# shellcheck disable=SC2086
unattended=$(without_service $RUNNING_PODS)
if [ -n "$KUBELET_RAN" ]; then
  # shellcheck disable=SC2046,SC2086
  start_pods $(without_service $ENABLED_PODS)
elif [ -n "$unattended" ]; then
  # They ran on after somebody had stopped kubelet, and only kubelet can start them.
  # shellcheck disable=SC2086
  start_pods $unattended
  for pod in $unattended; do await_pod "$pod"; done
  systemctl stop "$KUBELET_UNIT"
fi
for pod in $ENABLED_PODS; do enable_manifest "$pod"; done
