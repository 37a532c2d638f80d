# $PATHS are one to a line.
printf '%s\n' "$PATHS" | while IFS='' read -r path; do print_files "$path"; done
