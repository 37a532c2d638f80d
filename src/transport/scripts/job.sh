# shellcheck shell=sh disable=SC2154
# Functions for a command that outlives its connection. $job is its folder: whoever makes that starts the command.

# The boot and the start time tell a process from a later one with the same id.
job_identity() {
  read -r stat 2> /dev/null < "/proc/$1/stat" || return 1
  # shellcheck disable=SC2086
  set -- ${stat##*) }
  [ "$1" != Z ] && echo "$(cat /proc/sys/kernel/random/boot_id 2> /dev/null) ${20}"
}

job_is_running() {
  read -r pid identity 2> /dev/null < "$job/pid" && [ "$(job_identity "$pid")" = "$identity" ]
}

job_claim() {
  (umask 077 && mkdir -p "${job%/*}" && mkdir "$job") 2> /dev/null
}

# Runs in a session of its own, with the command in the environment and so out of the process list.
job_body() {
  job=$RUNBOOK_JOB script=$RUNBOOK_SCRIPT
  unset RUNBOOK_JOB RUNBOOK_SCRIPT RUNBOOK_FUNCTIONS
  echo "$$ $(job_identity $$)" > "$job/pid" || exit
  (eval "unset job script; $script") > "$job/stdout" 2> "$job/stderr"
  echo $? > "$job/rc"
}

job_await() {
  grace=50
  until [ -s "$job/rc" ] || [ -e "$job/cancelled" ] || [ ! -d "$job" ]; do
    if [ ! -s "$job/pid" ]; then
      [ $((grace -= 1)) -gt 0 ] || break
    elif ! job_is_running; then
      break
    fi
    sleep 0.1 2> /dev/null || sleep 1
  done
}

# The first line of output is the exit code, or a word for why there is none.
job_report() {
  if [ -s "$job/rc" ]; then
    cat "$job/rc"
  elif [ -e "$job/cancelled" ]; then
    echo cancelled
  elif [ -d "$job" ]; then
    echo vanished
  else
    echo unwritable
    mkdir -p "$job" && rmdir "$job"
  fi
  [ ! -s "$job/stdout" ] || head -c "$limit" "$job/stdout"
  [ ! -s "$job/stderr" ] || head -c "$limit" "$job/stderr" >&2
}

job_kill() {
  job_is_running || return 0
  kill -s TERM -- "-$pid" 2> /dev/null
  grace=30
  while kill -s 0 -- "-$pid" 2> /dev/null && [ $((grace -= 1)) -gt 0 ]; do sleep 0.1 2> /dev/null || sleep 1; done
  kill -s KILL -- "-$pid" 2> /dev/null || :
}
