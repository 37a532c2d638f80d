# shellcheck shell=sh
# Finds a static pod's processes without a runtime client, which stock hosts may lack.

# kubelet names a log folder after each pod, and mounts that pod's hosts file into its containers.
pod_processes() {
  for folder in /var/log/pods/*_"$1"-*_*; do
    [ -d "$folder" ] || continue
    uid=${folder##*_}
    case $uid in *-*) continue ;; esac # Only static pods have ids without dashes.
    grep -lsF "/$uid/etc-hosts " /proc/[0-9]*/mountinfo | cut -d/ -f3
  done
}

# kubelet starts the containers again by itself.
restart_pod() {
  before=$(pod_processes "$1")
  # shellcheck disable=SC2086
  [ -z "$before" ] || kill $before 2> /dev/null || :
  for process in $before; do
    while [ -e "/proc/$process/mountinfo" ] && grep -qs . "/proc/$process/mountinfo"; do sleep 0.2; done
  done
  until [ -n "$(pod_processes "$1")" ]; do sleep 0.2; done
}
