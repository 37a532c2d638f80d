# With $HAS_CLIENT, standard input is a client certificate and its key.
if [ -n "$HAS_CLIENT" ]; then
  copy_aside "$KUBELET_CLIENT_CERTIFICATE"
  copy_aside "$KUBELET_KUBECONFIG"
  [ -z "$NEW_KUBECONFIG" ] || printf %s "$NEW_KUBECONFIG" | replace_content "$KUBELET_KUBECONFIG"
  install_kubelet_certificate
fi
if [ -n "$RENEWS_SERVING" ]; then
  set_aside "$KUBELET_SERVING_CERTIFICATE"
  set_aside "${KUBELET_SERVING_CERTIFICATE%.crt}.key"
fi
systemctl reset-failed "$KUBELET_UNIT" 2> /dev/null || :
systemctl restart "$KUBELET_UNIT"
await_kubelet
