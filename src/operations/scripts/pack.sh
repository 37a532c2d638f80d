# Prints a tar archive of $PATHS, which are one to a line, with links followed.
# A pipe would hide tar's failure, so its success starts a section of its own.
printf '%s\n' "$PATHS" | {
  set --
  while read -r path; do set -- "$@" "${path#/}"; done
  print_section archive
  packed=$({ { tar -C / -chf - -- "$@" && echo yes >&3; } | base64 >&4; } 3>&1)
  [ -z "$packed" ] || print_section packed
} 4>&1
