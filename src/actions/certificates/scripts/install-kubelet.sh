# With $HAS_CLIENT, standard input is a client certificate and its key. They go where kubelet's own rotation keeps them.
if [ -n "$HAS_CLIENT" ]; then
  directory=${KUBELET_CLIENT_CERTIFICATE%/*}
  mkdir -p "$directory"
  file=$directory/kubelet-client-$(date +%F-%H-%M-%S).pem
  replace_content "$file" 600
  copy_aside "$KUBELET_CLIENT_CERTIFICATE"
  ln -sf "$file" "$KUBELET_CLIENT_CERTIFICATE"
  copy_aside "$KUBELET_KUBECONFIG"
  [ -z "$NEW_KUBECONFIG" ] || printf %s "$NEW_KUBECONFIG" | replace_content "$KUBELET_KUBECONFIG"
  # Older versions of kubeadm left a copy in the first node's kubeconfig, which never rotates.
  edited=$(sed "s#client-\(certificate\|key\)\(-data\)\?: .*#client-\1: $KUBELET_CLIENT_CERTIFICATE#" "$KUBELET_KUBECONFIG")
  printf '%s\n' "$edited" | replace_content "$KUBELET_KUBECONFIG"
fi
if [ -n "$RENEWS_SERVING" ]; then
  set_aside "$KUBELET_SERVING_CERTIFICATE"
  set_aside "${KUBELET_SERVING_CERTIFICATE%.crt}.key"
fi
systemctl reset-failed "$KUBELET_UNIT" 2> /dev/null || :
systemctl restart "$KUBELET_UNIT"
await_kubelet
