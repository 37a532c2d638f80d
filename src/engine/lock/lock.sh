# shellcheck shell=sh disable=SC2154
# The lock is one file: the run's id on its first line, the holder as JSON on its second.
lock=$state/lock

# A run without root locks its user's own folder, but still gives way to one that has root.
case $state in "${HOME:-}"/.local/state/runbook) [ ! -r /var/lib/runbook/lock ] || lock=/var/lib/runbook/lock ;; esac

# Prints the host's clock and the holder, if there is one.
show_lock() {
  [ -e "$lock" ] || return 0
  date +%s
  sed -n 2p "$lock"
}

take_lock() {
  if [ "$lock" != "$state/lock" ]; then
    show_lock
    return
  fi
  [ -d "$state" ] || (umask 022 && mkdir -p "$state")
  draft=$state/lock.$$
  printf '%s\n%s\n' "$run" "${holder%\}},\"since\":$(date +%s)}" > "$draft"
  # A link is made whole or not at all, and never over another.
  if ! ln "$draft" "$lock" 2> /dev/null; then
    case $(sed -n 1p "$lock") in "$run" | "${take_over:-$run}") mv -f "$draft" "$lock" ;; esac
  fi
  rm -f "$draft"
  show_lock
}

release_lock() {
  lock=$state/lock
  if grep -qs "$session" "$lock"; then rm -f "$lock"; fi
  if [ "$(sed -n 1p "$lock" 2> /dev/null)" != "$run" ]; then rm -rf "${state:?}/jobs/${run:?}"; fi
  rmdir "$state/jobs" "$state" 2> /dev/null || :
}
