# Prints the real path of $FILE. If it exists, its mode and owner, its hash and its first $BYTES follow.
[ -d "$(dirname "$FILE")" ] || fail_with "its directory does not exist"
readlink -f "$FILE"
[ -e "$FILE" ] || exit 0
stat -Lc '%a %U %G %u %g' "$FILE"
sha256sum < "$FILE"
head -c "$BYTES" "$FILE"
