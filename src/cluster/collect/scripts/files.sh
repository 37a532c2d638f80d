# Prints the hash of each file among $PATHS, and the start of its text. $DIRECTORY stands for its files.
printf '%s\n' "$PATHS" | while read -r top; do
  depth=0
  [ "$top" != "$DIRECTORY" ] || depth=1
  [ ! -e "$top" ] || find -L "$top" -maxdepth "$depth" -type f
done | while read -r path; do
  print_section "$path"
  file_sha256 "$path"
  head -c 65536 "$path"
done
