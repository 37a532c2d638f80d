# The order is reversed, so that no client is left waiting on an etcd that is gone.
set --
for pod in $PODS; do [ ! -e "$MANIFESTS_DIR/$pod.yaml" ] || set -- "$pod" "$@"; done
# shellcheck disable=SC2119
start_pods
await_kubelet
for pod; do
  mark_restarted "$pod"
  end_pod "$pod" 30
done
start_pods "$@"
for pod; do await_pod "$pod"; done
