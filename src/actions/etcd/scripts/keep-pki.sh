# A restore needs the PKI beside the snapshot. Standard input is its archive, and $EXPIRED are one to a line.
umask 077
archive=$STATE/backups/$RUN/pki.tar
cat > "$archive"
[ "$(file_sha256 "$archive")" = "$SHA256" ] || fail_with "the uploaded file has the wrong checksum"
printf '%s\n' "$EXPIRED" | while read -r path; do [ -z "$path" ] || rm -rf -- "$path"; done
