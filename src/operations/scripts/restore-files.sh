# Puts back the files in $REPLACED, and deletes those in $CREATED.
[ -d "$ASIDE" ] || exit 0
printf '%s\n' "$REPLACED" | while read -r path; do
  [ -n "$path" ] || continue
  if [ -L "$ASIDE$path" ]; then
    ln -sfn "$(readlink "$ASIDE$path")" "$path"
  else
    [ ! -L "$path" ] || path=$(readlink -f "$path")
    mkdir -p "${path%/*}"
    restore_copy "$path"
  fi
done
printf '%s\n' "$CREATED" | while read -r path; do
  [ -n "$path" ] || continue
  rm -f "$path"
  rmdir "${path%/*}" 2> /dev/null || :
done
