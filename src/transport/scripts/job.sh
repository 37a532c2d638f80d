# shellcheck shell=sh disable=SC2154
# Functions for a command that outlives its connection. $job is its file: whoever makes that starts the command.
# The usual path keeps to the shell's built-ins: each further process costs as much as a small command.

# Sets $job_identity. The boot and the start time tell a process from a later one with the same id.
job_identify() {
  read -r job_stat 2> /dev/null < "/proc/$1/stat" || return 1
  read -r job_boot 2> /dev/null < /proc/sys/kernel/random/boot_id || :
  # shellcheck disable=SC2086
  set -- ${job_stat##*) }
  [ "$1" != Z ] && job_identity="$job_boot ${20}"
}

job_is_running() {
  read -r pid noted 2> /dev/null < "$job" && job_identify "$pid" && [ "$noted" = "${job_identity# }" ]
}

job_claim() {
  [ -d "${job%/*}" ] || (umask 077 && mkdir -p "${job%/*}") 2> /dev/null
  set -C
  true 2> /dev/null > "$job"
  claimed=$?
  set +C
  return $claimed
}

# Runs in a session of its own, with the command in the environment and so out of the process list.
job_body() {
  job=$RUNBOOK_JOB script=$RUNBOOK_SCRIPT
  unset RUNBOOK_JOB RUNBOOK_SCRIPT RUNBOOK_FUNCTIONS
  job_identify $$
  echo "$$ $job_identity" >> "$job" || exit
  # Without this, a power cut could lose the claim but not the command's work, and the command would run twice.
  sync "$job" "${job%/*}" 2> /dev/null
  (eval "unset job script job_stat job_boot job_identity; $script") > "$job.stdout" 2> "$job.stderr"
  code=$?
  echo $code > "$job.rc" && return
  # The output has filled the disk, where it would block every later command, the undo too.
  : > "$job.stdout"
  echo "its output was dropped, because it filled the disk of ${job%/*}" > "$job.stderr"
  echo $code > "$job.rc"
}

job_await() {
  grace=50
  until [ -s "$job.rc" ] || [ -e "$job.cancelled" ] || [ ! -e "$job" ]; do
    if [ ! -s "$job" ]; then
      [ $((grace -= 1)) -gt 0 ] || break
    elif ! job_is_running; then
      break
    fi
    sleep 0.1 2> /dev/null || sleep 1
  done
}

# The first line of output is the exit code, or a word for why there is none. `+` marks a lock that still holds $session.
job_report() {
  if [ -s "$job.rc" ]; then
    { read -r holder && read -r holder; } 2> /dev/null < "$lock" && case $holder in *"${session:-/ /}"*) printf + ;; esac
    read -r code < "$job.rc"
    echo "$code"
  elif [ -e "$job.cancelled" ]; then
    echo cancelled
  elif [ -e "$job" ]; then
    echo vanished
  else
    echo unwritable
    mkdir -p "${job%/*}" && echo > "$job.trial"
  fi
  [ ! -s "$job.stdout" ] || head -c "$limit" "$job.stdout"
  [ ! -s "$job.stderr" ] || head -c "$limit" "$job.stderr" >&2
}

# Prints the output named $1, from line $2 on.
job_tail() {
  { tail -n "+$2" "$job.$1" | head -c "$limit"; } 2> /dev/null
}

job_kill() {
  job_is_running || return 0
  kill -s TERM -- "-$pid" 2> /dev/null
  grace=30
  while kill -s 0 -- "-$pid" 2> /dev/null && [ $((grace -= 1)) -gt 0 ]; do sleep 0.1 2> /dev/null || sleep 1; done
  kill -s KILL -- "-$pid" 2> /dev/null || :
}
