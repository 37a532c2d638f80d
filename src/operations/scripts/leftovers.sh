# Prints the directories that $RUN has left, with their sizes in KiB, and those of them that hold etcd's data.
set --
for path in "$STATE/aside/$RUN" "$STATE/backups/$RUN" "$STATE/jobs/$RUN" "$KEPT"; do
  # What the login user cannot read was made by root, who is asked separately.
  if [ -d "$path" ] && [ -r "$path" ]; then set -- "$@" "$path"; fi
done
print_section sizes
for path; do du -sk "$path"; done
print_section etcd-data
for path; do
  data=$(find "$path" \( -path '*/snap/db' -o -name '*.wal' \) -print)
  if [ -n "$data" ] || [ "$path" = "$KEPT" ]; then echo "$path"; fi
done
