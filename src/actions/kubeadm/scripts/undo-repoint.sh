[ -e "$ASIDE$FILE" ] || exit 0
# The copy is exact where a replaced line is not: another context may have named the new endpoint all along.
if [ "$(grep -v server: "$FILE")" = "$(grep -v server: "$ASIDE$FILE")" ]; then
  restore_copy "$FILE"
else
  replace_line "$FILE" "$AFTER" "$BEFORE"
fi
