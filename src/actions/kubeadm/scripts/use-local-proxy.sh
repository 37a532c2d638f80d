sed -i "s|server: .*|server: $URL|" "$KUBELET_KUBECONFIG"
systemctl restart "$KUBELET_UNIT"
await_kubelet
