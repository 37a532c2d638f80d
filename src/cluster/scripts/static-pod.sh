# shellcheck shell=sh
# Finds a static pod's processes without a runtime client, which stock hosts may lack.

# kubelet loads every file in its own folder, whatever its extension, so a stopped pod's manifest waits outside it.
live_dir=/etc/kubernetes/manifests parked_dir=/etc/kubernetes/stopped-manifests

# Kubespray's etcd service counts as the pod `etcd`. It cannot start without its environment file.
is_service() {
  [ "$1" = etcd ] && [ ! -e "$live_dir/etcd.yaml" ] && [ ! -e "$parked_dir/etcd.yaml" ] &&
    { [ -e /etc/etcd.env ] || [ -e /etc/etcd.env.stopped ]; }
}

live_file() { if is_service "$1"; then echo /etc/etcd.env; else echo "$live_dir/$1.yaml"; fi; }
parked_file() { if is_service "$1"; then echo /etc/etcd.env.stopped; else echo "$parked_dir/$1.yaml"; fi; }
is_live() { [ -e "$(live_file "$1")" ]; }
manifest_of() { if is_live "$1"; then live_file "$1"; else parked_file "$1"; fi; }

park() {
  is_live "$1" || return 0
  set -- "$(live_file "$1")" "$(parked_file "$1")"
  mkdir -p "${2%/*}"
  set_aside "$2"
  mv "$1" "$2"
}

unpark() {
  is_live "$1" || [ ! -e "$(parked_file "$1")" ] || mv "$(parked_file "$1")" "$(live_file "$1")"
  rmdir "$parked_dir" 2> /dev/null || :
}

# By their environment, since a container may outlive the unit that wraps it.
service_processes() {
  own=$(grep '^ETCD_INITIAL_ADVERTISE_PEER_URLS=' "$(manifest_of etcd)" | tail -n 1 | tr -d "\"'\r")
  grep -lsx etcd /proc/[0-9]*/comm | cut -d/ -f3 | while read -r process; do
    if [ -n "$own" ] && grep -qszxF "$own" "/proc/$process/environ"; then echo "$process"; fi
  done
}

# kubelet mounts a pod's hosts file into its containers. Two of its folders tell the pod's id: logs get deleted, and its root moved.
pod_processes() {
  if is_service "$1"; then service_processes && return; fi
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
  # Docker would start a container again that is killed before the unit has told it to stop.
  if is_service "$1"; then
    timeout 3 systemctl stop etcd || :
    grace=0
  fi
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
