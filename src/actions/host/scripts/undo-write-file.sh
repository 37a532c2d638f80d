# Prints where the file's text goes, if that is neither what the step wrote nor what was there before.
was_edited() { [ -f "$FILE" ] && [ "$(file_sha256 "$FILE")" != "$WRITTEN_SHA256" ] && ! same_content "$FILE" "$ASIDE$FILE"; }

if [ -z "$EXISTED" ]; then
  ! was_edited || printf %s "$ASIDE$FILE"
  set_aside "$FILE"
elif [ -e "$ASIDE$FILE" ]; then
  ! was_edited || printf %s "$ASIDE$FILE.undone"
  restore_copy "$FILE"
fi
