# Prints the server lines of each kubeconfig, and none of its keys.
for path in "$KUBERNETES_DIR"/*.conf "$KUBELET_DIR/kubeconfig" /root/.kube/config /home/*/.kube/config; do
  [ -f "$path" ] || continue
  # Root must not follow a link that a user could aim anywhere.
  case $path in /home/*) [ "$(readlink -f "${path%/.kube/config}")/.kube/config" = "$(readlink -f "$path")" ] || continue ;; esac
  print_section "$(readlink -f "$path")"
  kubeconfig_servers "$path"
done
