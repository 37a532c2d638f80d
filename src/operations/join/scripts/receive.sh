# Takes standard input as $DIRECTORY/$NAME, only if it has $LENGTH bytes.
umask 077
mkdir -p "$DIRECTORY/patches"
cat > "$DIRECTORY/.$$"
[ "$(wc -c < "$DIRECTORY/.$$")" -eq "$LENGTH" ] || fail_with "the upload is incomplete"
mv "$DIRECTORY/.$$" "$DIRECTORY/$NAME"
