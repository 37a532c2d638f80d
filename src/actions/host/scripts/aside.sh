# shellcheck shell=sh disable=SC2154
# Nothing is deleted: what is in the way goes under $aside, at its own path, with its owner and mode.

make_room() { (umask 077 && mkdir -p "$aside$(dirname "$1")"); }

# The first copy wins, so a second try cannot overwrite the original with its own work.
copy_aside() {
  [ -e "$1" ] && [ ! -e "$aside$1" ] || return 0
  make_room "$1"
  rm -rf "$aside$1.partial"
  cp -a "$1" "$aside$1.partial"
  mv "$aside$1.partial" "$aside$1"
}

set_aside() {
  [ -e "$1" ] || [ -L "$1" ] || return 0
  make_room "$1"
  if [ -e "$aside$1" ]; then mv "$aside$1" "$aside$1.$(date +%s).$$"; fi
  mv "$1" "$aside$1"
}

bring_back() {
  [ -e "$aside$1" ] || [ -L "$aside$1" ] || return 0
  if [ -e "$1" ]; then
    echo "$1 exists again; the original is at $aside$1" >&2
    return 1
  fi
  # kubelet ignores dot files, so it never sees half a manifest that is crossing file systems.
  draft=$(dirname "$1")/.runbook.$$
  mv "$aside$1" "$draft"
  mv "$draft" "$1"
}

# Swaps in standard input as the content of $1, whole or not at all. $2 is a mode and $3 an owner, if they change.
replace_content() {
  draft=$(dirname "$1")/.runbook.$$
  if {
    if [ -e "$1" ]; then cp -p "$1" "$draft"; else (umask 077 && : > "$draft"); fi
  } && cat > "$draft" && { [ -z "${3:-}" ] || chown "$3" "$draft"; } && { [ -z "${2:-}" ] || chmod "$2" "$draft"; } &&
    { sync "$draft" 2> /dev/null || :; } && mv -f "$draft" "$1"; then
    return 0
  fi
  rm -f "$draft"
  return 1
}

# Puts back what copy_aside kept, unless it is there already.
restore_copy() {
  [ -e "$aside$1" ] || return 0
  if cmp -s "$aside$1" "$1" && [ "$(stat -c %a:%u:%g "$aside$1")" = "$(stat -c %a:%u:%g "$1")" ]; then return 0; fi
  # Somebody may have edited it since.
  [ ! -e "$1" ] || cp -a "$1" "$aside$1.undone"
  mode=$(stat -c %a "$aside$1") owner=$(stat -c %u:%g "$aside$1")
  replace_content "$1" "$mode" "$owner" < "$aside$1"
}
