# Prints each file that kubelet loads, under its path. That is every one whose name does not start with a dot.
for path in "$MANIFESTS_DIR"/*; do
  [ -f "$path" ] || continue
  print_section "$path"
  head -c 100000 "$path"
done
