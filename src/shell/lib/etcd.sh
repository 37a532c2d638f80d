# Guards etcd's data, and issues its certificates.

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

# Makes a certificate and its key for each of $PURPOSES in the current directory, named as Kubespray does.
issue_etcd_certificates() (
  printf '%s\n' '[req]' 'distinguished_name = name' '[name]' '[leaf]' 'basicConstraints = CA:FALSE' \
    'extendedKeyUsage = serverAuth, clientAuth' "subjectAltName = $NAMES" > config
  for purpose in $PURPOSES; do
    openssl req -new -newkey rsa:2048 -nodes -config config -subj "/CN=etcd-$purpose-${NEW_HOST%%.*}" \
      -keyout "$purpose-$NEW_HOST-key.pem" -out request >&2
    openssl x509 -req -in request -CA "$CA" -CAkey "$CA_KEY" -set_serial "0x$(openssl rand -hex 16)" \
      -days "$DAYS" -sha256 -extfile config -extensions leaf -out "$purpose-$NEW_HOST.pem" >&2
  done
  rm config request
)
