# shellcheck shell=sh disable=SC2154
# The lock is one file, $lock: the run's id on its first line, the holder as JSON on its second.

# Sets $its_run and $its_holder, with built-ins alone: this runs before every change.
read_lock() {
  its_run='' its_holder=''
  [ ! -e "$lock" ] || { read -r its_run || :; read -r its_holder || :; } < "$lock"
}

# Prints the host's clock and the holder, if there is one. The age of our own lock is of no interest.
show_lock() {
  [ -e "$lock" ] || return 0
  read_lock
  case $its_holder in *"$session"*) echo 0 ;; *) date +%s ;; esac
  printf '%s\n' "$its_holder"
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
    read_lock
    case $its_run in "$run" | "${take_over:-$run}") mv -f "$draft" "$lock" ;; esac
  fi
  rm -f "$draft"
  show_lock
}

release_lock() {
  lock=$state/lock
  read_lock 2> /dev/null || :
  case $its_holder in *"$session"*) rm -f "$lock" && its_run='' ;; esac
  [ "$its_run" = "$run" ] || rm -rf "${state:?}/jobs/${run:?}"
  rmdir "$state/jobs" "$state" 2> /dev/null || :
}
