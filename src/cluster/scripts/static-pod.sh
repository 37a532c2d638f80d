# shellcheck shell=sh
# Finds a static pod's processes without a runtime client, which stock hosts may lack.

# kubelet loads every file in its own folder, whatever its extension, so a stopped pod's manifest waits outside it.
live_dir=/etc/kubernetes/manifests parked_dir=/etc/kubernetes/stopped-manifests

manifest_of() {
  if [ -e "$live_dir/$1.yaml" ]; then echo "$live_dir/$1.yaml"; else echo "$parked_dir/$1.yaml"; fi
}

park() {
  [ -e "$live_dir/$1.yaml" ] || return 0
  mkdir -p "$parked_dir"
  set_aside "$parked_dir/$1.yaml"
  mv "$live_dir/$1.yaml" "$parked_dir/"
}

unpark() {
  [ -e "$live_dir/$1.yaml" ] || [ ! -e "$parked_dir/$1.yaml" ] || mv "$parked_dir/$1.yaml" "$live_dir/"
  rmdir "$parked_dir" 2> /dev/null || :
}

# kubelet mounts a pod's hosts file into its containers. Two of its folders tell the pod's id: logs get deleted, and its root moved.
pod_processes() {
  for folder in /var/log/pods/*_"$1"-*_* /var/lib/kubelet/pods/*/containers/"$1"; do
    [ -d "$folder" ] || continue
    uid=${folder%/containers/*}
    echo "${uid##*[_/]}"
  done | sort -u | while read -r uid; do
    case $uid in *-*) continue ;; esac # Only static pods have ids without dashes.
    grep -lsF "/$uid/etc-hosts " /proc/[0-9]*/mountinfo | cut -d/ -f3
  done
}

signal_pod() {
  pod_processes "$2" | xargs -r kill -s "$1" 2> /dev/null || :
}

# Ends a pod's processes, giving them $2 tenths of a second to end by themselves.
end_pod() {
  grace=$2
  [ "$grace" = 0 ] || signal_pod TERM "$1"
  while [ -n "$(pod_processes "$1")" ]; do
    [ $((grace -= 1)) -ge 0 ] || signal_pod KILL "$1"
    sleep 0.1
  done
}

# kubelet starts the containers again by itself. A stopped pod stays so.
restart_pod() {
  [ -e "$live_dir/$1.yaml" ] || return 0
  before=$(pod_processes "$1")
  signal_pod TERM "$1"
  for process in $before; do
    while [ -e "/proc/$process/mountinfo" ] && grep -qs . "/proc/$process/mountinfo"; do sleep 0.2; done
  done
  until [ -n "$(pod_processes "$1")" ]; do sleep 0.2; done
}
