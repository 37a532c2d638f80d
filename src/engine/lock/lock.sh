# shellcheck shell=sh disable=SC2154
# The lock is one file, $lock: the run's id on its first line, the holder as JSON on its second.
# Beside it, $lock.live names the sshd process of the holder's connection, which ends when the holder does.
# On the operator's own machine it names the holder itself, $local_process.

# Sets $its_run and $its_holder, with built-ins alone: this runs before every change.
read_lock() {
  its_run='' its_holder=''
  [ ! -f "$lock" ] || { read -r its_run || :; read -r its_holder || :; } < "$lock"
}

# The directory may be open to all users, so a file that is there already is never written through.
write_new() (
  rm -f "$1"
  umask 022
  set -C
  printf '%s\n' "$2" > "$1"
)

holder_is_connected() {
  [ -f "$lock.live" ] && job=$lock.live && job_is_running
}

note_connection() {
  if [ -n "$local_process" ]; then
    job_identify "$local_process" && write_new "$lock.live" "$local_process $job_identity"
    return
  fi
  pid=$$
  while [ "$pid" -gt 1 ] && read -r stat 2> /dev/null < "/proc/$pid/stat"; do
    case $stat in
      *' (sshd'* | *' (dropbear'*) job_identify "$pid" && write_new "$lock.live" "$pid $job_identity" && return ;;
    esac
    # shellcheck disable=SC2086
    set -- ${stat##*) }
    pid=$2
  done
  rm -f "$lock.live"
}

# Prints the host's clock and whether the holder is connected, then the holder. Neither is of interest for our own lock.
show_lock() {
  [ -f "$lock" ] || return 0
  read_lock
  case $its_holder in
    *"$session"*)
      holder_is_connected || note_connection || :
      echo 0
      ;;
    *) if holder_is_connected; then date '+%s connected'; else date +%s; fi ;;
  esac
  printf '%s\n' "$its_holder"
}

# Only one process can have a run's folder open, so a holder with our folder is gone, even if its connection is not.
may_replace() {
  read_lock
  [ "$its_run" != "${take_over:-/}" ] || return 0
  [ "$its_run" = "$run" ] || return 1
  case $its_holder in *"$folder"*) return 0 ;; esac
  ! holder_is_connected
}

take_lock() {
  if [ "$lock" != "$own_lock" ]; then
    if may_replace; then rm -f "$lock" 2> /dev/null || :; fi
    [ ! -e "$lock" ] || { show_lock && return; }
    lock=$own_lock
  fi
  [ -d "$state" ] || (umask 022 && mkdir -p "$state")
  [ -d "${lock%/*}" ] || mkdir -m 777 "${lock%/*}" || [ -d "${lock%/*}" ]
  draft=$lock.$$
  write_new "$draft" "$run
${holder%\}},\"since\":$(date +%s)}"
  # A link is made whole or not at all, and never over another.
  if ln "$draft" "$lock" 2> /dev/null || { may_replace && mv -f "$draft" "$lock"; }; then
    note_connection || :
    # While this directory is there, a command without a file in it has never started.
    (umask 077 && mkdir -p "$state/jobs/$run")
  fi
  rm -f "$draft"
  # A run with other rights may have come at the same moment.
  [ ! -f "$other_lock" ] || [ ! -r "$other_lock" ] || lock=$other_lock
  show_lock
}

# For a change that leaves no job's file on any host.
note_change() {
  [ ! -d "$state/jobs/$run" ] || : > "$state/jobs/$run/$job.noted"
}

# $releases is a word of the holder whose lock goes. $closing is the run's line in the host's history.
release_lock() {
  lock=$own_lock
  read_lock 2> /dev/null || :
  case $its_holder in
    *"$releases"*)
      echo "$run $closing" 2> /dev/null >> "$state/history" || :
      rm -f "$lock" "$lock.live" && its_run=''
      ;;
  esac
  [ "$its_run" = "$run" ] || rm -rf "${state:?}/jobs/${run:?}"
  rmdir "$state/jobs" "$state" 2> /dev/null || :
}
