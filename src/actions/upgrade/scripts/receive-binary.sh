directory=$(upgrade_dir)
mkdir -p "$directory"
cat > "$directory/.$$"
[ "$(wc -c < "$directory/.$$")" -eq "$LENGTH" ] || fail_with "it is cut short"
chmod 755 "$directory/.$$"
mv "$directory/.$$" "$directory/$NAME"
