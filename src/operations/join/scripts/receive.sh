# Takes standard input as $DIRECTORY/$NAME, only if it has $LENGTH bytes.
umask 077
mkdir -p "$DIRECTORY/patches"
cat > "$DIRECTORY/.$$"
[ "$(wc -c < "$DIRECTORY/.$$")" -eq "$LENGTH" ] || fail_with "it is cut short"
mv "$DIRECTORY/.$$" "$DIRECTORY/$NAME"
