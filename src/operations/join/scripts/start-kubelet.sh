# Starts the standalone kubelet of a new etcd host, with etcd's $IMAGE at hand. The host's inputs are a peer's.
runtime_has_image "$IMAGE" || pull_image "$IMAGE" >&2 || fail_with "the image $IMAGE is missing, and cannot be pulled"
mkdir -p "$MANIFESTS_DIR"
systemctl reset-failed "$KUBELET_UNIT" 2> /dev/null || :
kubelet_is_up || systemctl restart "$KUBELET_UNIT"
await_kubelet
