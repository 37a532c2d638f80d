# Nothing is deleted: what is in the way goes under $ASIDE, at its own path, with its owner and mode.

make_room_aside() (
  umask 077
  mkdir -p "$ASIDE$(dirname "$1")"
)

# The first copy wins, so a second try cannot overwrite the original with its own work.
copy_aside() {
  [ -e "$1" ] && [ ! -e "$ASIDE$1" ] || return 0
  make_room_aside "$1"
  rm -rf "$ASIDE$1.partial"
  cp -a "$1" "$ASIDE$1.partial"
  mv "$ASIDE$1.partial" "$ASIDE$1"
}

set_aside() {
  [ -e "$1" ] || [ -L "$1" ] || return 0
  make_room_aside "$1"
  if [ -e "$ASIDE$1" ]; then mv "$ASIDE$1" "$ASIDE$1.$(date +%s).$$"; fi
  mv "$1" "$ASIDE$1"
}

bring_back() (
  [ -e "$ASIDE$1" ] || [ -L "$ASIDE$1" ] || exit 0
  if [ -e "$1" ]; then
    echo "$1 exists again; the original is at $ASIDE$1" >&2
    exit 1
  fi
  # kubelet ignores dot files, so it never sees half a manifest that is crossing file systems.
  draft=$(dirname "$1")/.runbook.$$
  mv "$ASIDE$1" "$draft"
  mv "$draft" "$1"
)

# replace_content PATH [MODE [OWNER]]: makes standard input the file's content, whole or not at all.
replace_content() (
  draft=$(dirname "$1")/.runbook.$$
  if {
    if [ -e "$1" ]; then cp -p "$1" "$draft"; else (umask 077 && : > "$draft"); fi
  } && cat > "$draft" && { [ -z "${3:-}" ] || chown "$3" "$draft"; } && { [ -z "${2:-}" ] || chmod "$2" "$draft"; } &&
    { sync "$draft" 2> /dev/null || :; } && mv -f "$draft" "$1"; then
    exit 0
  fi
  rm -f "$draft"
  exit 1
)

# Puts the copy back, unless the file is the same already.
restore_copy() (
  [ -e "$ASIDE$1" ] || exit 0
  if same_content "$ASIDE$1" "$1" && [ "$(stat -c %a:%u:%g "$ASIDE$1")" = "$(stat -c %a:%u:%g "$1")" ]; then exit 0; fi
  # Somebody may have edited it since.
  [ ! -e "$1" ] || cp -a "$1" "$ASIDE$1.undone"
  mode=$(stat -c %a "$ASIDE$1")
  owner=$(stat -c %u:%g "$ASIDE$1")
  replace_content "$1" "$mode" "$owner" < "$ASIDE$1"
)

# replace_line PATH OLD NEW: a repeat or an undo touches nothing else that has changed in the file.
replace_line() (
  grep -qxF -- "$2" "$1" || exit 0
  copy_aside "$1"
  content=$(OLD=$2 NEW=$3 awk '{ print ($0 == ENVIRON["OLD"] ? ENVIRON["NEW"] : $0) }' "$1")
  printf '%s\n' "$content" | replace_content "$1"
)
