# A restore needs the PKI beside the snapshot. $KEY_DIRS and $EXPIRED are one to a line.
umask 077
printf '%s\n' "$KEY_DIRS" | {
  set --
  while read -r path; do set -- "$@" "${path#/}"; done
  tar -C / -chf "$STATE/backups/$RUN/pki.tar" -- "$@"
}
printf '%s\n' "$EXPIRED" | while read -r path; do [ -z "$path" ] || rm -rf -- "$path"; done
