# Prints the state of keepalived. $PROGRAMS, one to a line, are paths to look for.
! has_command keepalived || print_section installed
! systemctl -q is-active keepalived 2> /dev/null || print_section active
! port_is_open "$PORT" || print_section listens
print_section files
find -L "$DIRECTORY" -maxdepth 1 -type f 2> /dev/null || :
print_section interfaces
ip -o link show | awk -F ': ' '{ sub("@.*", "", $2); print $2 }'
print_section programs
printf '%s\n' "$PROGRAMS" | while read -r path; do [ ! -x "$path" ] || echo "$path"; done
print_section config
cat "$CONFIG" 2> /dev/null || :
