# Takes standard input as $DIRECTORY/$NAME, only if it arrives whole, and prints that path. A relative $DIRECTORY is in $STATE.
case $DIRECTORY in /*) directory=$DIRECTORY ;; *) directory=$STATE/$DIRECTORY ;; esac
umask 077
mkdir -p "$directory"
file=$directory/$NAME
trap 'rm -f "$file.partial.$$"' EXIT
cat > "$file.partial.$$"
[ "$(file_sha256 "$file.partial.$$")" = "$SHA256" ] || fail_with "the uploaded file has the wrong checksum"
mv "$file.partial.$$" "$file"
sync "$file" 2> /dev/null || :
printf %s "$file"
