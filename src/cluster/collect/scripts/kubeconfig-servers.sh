# Prints the server lines of the components' kubeconfigs. A user's own are left out: they may name other clusters.
for path in "$KUBERNETES_DIR"/*.conf; do
  [ -f "$path" ] || continue
  print_section "$path"
  kubeconfig_servers "$path"
done
