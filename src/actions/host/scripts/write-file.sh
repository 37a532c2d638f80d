[ -z "$EXISTED" ] || copy_aside "$FILE"
replace_content "$FILE" "$MODE" "$OWNER"
