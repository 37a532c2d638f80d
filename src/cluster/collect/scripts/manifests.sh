# Prints each file that kubelet loads, under its path. That is every one whose name does not start with a dot.
for path in "$MANIFESTS_DIR"/*; do
  [ -f "$path" ] || continue
  print_section "$path"
  # A stray file may be large, but the control plane's own manifests are needed whole.
  case $path in */kube-*.yaml | */etcd.yaml) cat "$path" ;; *) head -c 100000 "$path" ;; esac
done
