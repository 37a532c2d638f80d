# Prints the free space for a snapshot, and the runs that have left one, oldest first.
print_section free-kib
free_kib "$STATE/backups"
print_section earlier
for path in "$STATE"/backups/[0-9]*-[0-9]*-*; do [ ! -d "$path" ] || echo "$path"; done
