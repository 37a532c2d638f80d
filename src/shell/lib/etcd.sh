# Guards etcd's data.

# The lock on the database and the peer port give away an etcd that was started in some other way.
etcd_is_stopped() {
  ! pod_runs etcd || return 1
  [ -z "$ETCD_PEER_PORT" ] || ! port_is_open "$ETCD_PEER_PORT" || return 1
  [ ! -e "${ETCD_DATA:?}/member/snap/db" ] || flock -n "$ETCD_DATA/member/snap/db" true
}

require_etcd_stopped() {
  retry_for 5 etcd_is_stopped && return
  echo "an etcd still uses $ETCD_DATA or its peer port; find it with \`pgrep -a etcd\`, and stop it" >&2
  return 1
}

# It is stopped, and stays so across a reboot.
require_etcd_disabled() {
  ! manifest_is_enabled etcd || fail_with "etcd is not stopped"
  require_etcd_stopped
}

# A crash-looping etcd opens its peer port only for a moment.
etcd_stays_up() { port_is_open "$ETCD_PEER_PORT" && sleep 2 && port_is_open "$ETCD_PEER_PORT"; }
