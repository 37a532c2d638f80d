# Finds, stops and starts static pods without a runtime client, which stock hosts may lack.
# An etcd service counts as the pod `etcd`, and its environment file as the manifest: it cannot start without that.

is_etcd_service() { [ "$1" = etcd ] && [ -n "$ETCD_IS_SERVICE" ]; }

enabled_manifest() { if is_etcd_service "$1"; then echo "$ETCD_ENV_FILE"; else echo "$MANIFESTS_DIR/$1.yaml"; fi; }

disabled_manifest() {
  if is_etcd_service "$1"; then echo "$DISABLED_ETCD_ENV_FILE"; else echo "$DISABLED_MANIFESTS_DIR/$1.yaml"; fi
}

manifest_is_enabled() { [ -e "$(enabled_manifest "$1")" ]; }

manifest_of() { if manifest_is_enabled "$1"; then enabled_manifest "$1"; else disabled_manifest "$1"; fi; }

disable_manifest() (
  manifest_is_enabled "$1" || exit 0
  disabled=$(disabled_manifest "$1")
  mkdir -p "${disabled%/*}"
  set_aside "$disabled"
  mv "$(enabled_manifest "$1")" "$disabled"
)

enable_manifest() {
  manifest_is_enabled "$1" || [ ! -e "$(disabled_manifest "$1")" ] || mv "$(disabled_manifest "$1")" "$(enabled_manifest "$1")"
  rmdir "$DISABLED_MANIFESTS_DIR" 2> /dev/null || :
}

# By their environment, since a container may outlive the unit that wraps it.
etcd_service_processes() (
  own=$(grep '^ETCD_INITIAL_ADVERTISE_PEER_URLS=' "$(manifest_of etcd)" | tail -n 1 | tr -d "\"'\r")
  grep -lsx etcd /proc/[0-9]*/comm | cut -d/ -f3 | while read -r process; do
    if [ -n "$own" ] && grep -qszxF "$own" "/proc/$process/environ"; then echo "$process"; fi
  done
)

# kubelet mounts a termination log into each container, and a hosts file if the pod has an address.
# Two of its directories tell the pod's id: logs get deleted, and its root moved.
pod_processes() (
  if is_etcd_service "$1"; then etcd_service_processes && exit; fi
  for directory in /var/log/pods/*_"$1"-*_* "$KUBELET_DIR"/pods/*/containers/"$1"; do
    [ -d "$directory" ] || continue
    uid=${directory%/containers/*}
    echo "${uid##*[_/]}"
  done | sort -u | while read -r id; do
    case $id in *-*) continue ;; esac # Only static pods have ids without dashes.
    grep -lsF -e "/$id/etc-hosts " -e "/$id/containers/" /proc/[0-9]*/mountinfo | cut -d/ -f3
  done
)

pod_runs() { [ -n "$(pod_processes "$1")" ]; }

# The age of each of its processes, in seconds.
pod_ages() (
  for process in $(pod_processes "$1"); do
    sed 's/.*) //' "/proc/$process/stat" 2> /dev/null | awk -v now="$(cut -d' ' -f1 /proc/uptime)" '{ print now - $20 / 100 }'
  done
)

# signal_pod SIGNAL POD
signal_pod() { pod_processes "$2" | xargs -r kill -s "$1" 2> /dev/null || :; }

# end_pod POD TENTHS: ends its processes, giving them so many tenths of a second to end by themselves.
# An etcd that could lose writes by a kill gets all the time that it needs.
end_pod() (
  grace=$2
  if [ "$1" = etcd ] && [ -z "$ETCD_SURVIVES_KILL" ]; then
    before=$(pod_processes etcd)
    signal_pod TERM etcd
    # shellcheck disable=SC2086
    await_end $before
  fi
  # Docker would start a container again that is killed before the unit has told it to stop.
  if is_etcd_service "$1"; then
    timeout 3 systemctl stop "$ETCD_UNIT" || :
    grace=0
  fi
  [ "$grace" = 0 ] || signal_pod TERM "$1"
  while pod_runs "$1"; do
    [ $((grace -= 1)) -ge 0 ] || signal_pod KILL "$1"
    sleep 0.1
  done
)

await_pod() {
  retry_for 120 pod_runs "$1" && return
  echo "kubelet has not started $1 within 2 minutes; read \`journalctl -u $KUBELET_UNIT\`" >&2
  return 1
}

# Tells later checks of this run to look at the pod, as they do after an edit of its manifest.
mark_restarted() { touch -c "$MANIFESTS_DIR/$1.yaml"; }

# kubelet starts the containers again by itself. A stopped pod stays so.
restart_pod() (
  [ -e "$MANIFESTS_DIR/$1.yaml" ] || exit 0
  await_kubelet
  before=$(pod_processes "$1")
  signal_pod TERM "$1"
  # shellcheck disable=SC2086
  await_end $before
  await_pod "$1"
)

# Hands these static pods to a running kubelet, and an etcd service to systemd. It does not wait for them.
start_pods() (
  verb=start
  service=''
  for_kubelet=''
  [ $# != 0 ] || for_kubelet=yes
  for pod; do
    if is_etcd_service "$pod"; then
      service=yes
    else
      for_kubelet=yes
      # A pod that kubelet has and does not run may be in a back-off of minutes, which only a restart ends.
      ! manifest_is_enabled "$pod" || pod_runs "$pod" || verb=restart
    fi
    enable_manifest "$pod"
  done
  for unit in containerd crio docker; do
    if systemctl -q is-enabled "$unit" 2> /dev/null; then systemctl start "$unit"; fi
  done
  if [ -n "$service" ] && ! pod_runs etcd; then
    systemctl reset-failed "$ETCD_UNIT" 2> /dev/null || :
    # The unit counts as started only once etcd has quorum.
    systemctl restart --no-block "$ETCD_UNIT"
  fi
  [ -n "$for_kubelet" ] || exit 0
  # A host that only runs etcd has no kubelet.
  [ -z "$ETCD_IS_SERVICE" ] || [ -e "$KUBELET_KUBECONFIG" ] || exit 0
  systemctl reset-failed "$KUBELET_UNIT" 2> /dev/null || :
  systemctl "$verb" "$KUBELET_UNIT"
)
