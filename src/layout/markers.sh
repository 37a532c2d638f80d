# Prints those of $PATHS that exist, and whether this login is kept out of a directory that may hold one.
print_section paths
for path in $PATHS; do [ ! -e "$path" ] || echo "$path"; done
for path in "$KUBERNETES_DIR" /etc/rancher; do [ ! -d "$path" ] || [ -x "$path" ] || print_section closed; done
