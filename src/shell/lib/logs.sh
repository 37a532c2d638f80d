# The ends of logs.

# Keeps the lines that may tell of a failure, and the very last one.
error_lines() {
  awk '{ last = substr($0, 1, 1500) }
    /[EF][0-9][0-9][0-9][0-9] |[Ee]rror[:"\\ ]|fatal|panic[:"\\]|[Ff]ailed| [CE] \| / { print last; last = "" }
    END { if (last != "") print last }' | tail -n 60
}

unit_log() { journalctl -q -u "$1" -n 300 -o cat 2> /dev/null | error_lines; }

# The log files of a control-plane pod, newest first.
# shellcheck disable=SC2012
pod_log_files() { ls -t /var/log/pods/kube-system_"$1"-*_*/"$1"/*.log 2> /dev/null || :; }

# A container that has only just started again has not failed yet, so a recent run before it counts too.
pod_log() (
  if is_etcd_service "$1"; then unit_log "$ETCD_UNIT" && exit; fi
  newest=$(pod_log_files "$1" | head -n 1)
  [ -n "$newest" ] || exit 0
  earlier=$(find -L "${newest%/*}" -name '*.log' -mmin -6 ! -name "${newest##*/}" 2> /dev/null | sort -V | tail -n 1)
  tail -qc 262144 ${earlier:+"$earlier"} "$newest" 2> /dev/null | error_lines
)
