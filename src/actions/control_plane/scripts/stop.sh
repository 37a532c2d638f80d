# kubelet would take half a minute over this. etcd goes last, with time to write out what it has applied.
[ -n "$KEEPS_KUBELET" ] || systemctl stop "$KUBELET_UNIT" || [ ! -e "$KUBELET_KUBECONFIG" ]
for pod in $PODS; do disable_manifest "$pod"; done
sync /etc "$MANIFESTS_DIR" "$DISABLED_MANIFESTS_DIR" 2> /dev/null || :
for pod in $PODS; do [ "$pod" = etcd ] || end_pod "$pod" 0; done
end_pod etcd 20
require_etcd_stopped
