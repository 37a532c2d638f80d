directory=$(upgrade_dir)
mkdir -p "$directory"
cat > "$directory/.$$"
[ "$(wc -c < "$directory/.$$")" -eq "$LENGTH" ] || fail_with "the upload is incomplete"
chmod 755 "$directory/.$$"
mv "$directory/.$$" "$directory/$NAME"
