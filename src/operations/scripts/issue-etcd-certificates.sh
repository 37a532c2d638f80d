# Has kubeadm renew each of $NAMES that the host has, and make the others. It works in $WORK, which holds the CA's key.
trap 'rm -rf "$WORK"' EXIT
trap 'exit 143' TERM
rm -rf "$WORK"
(umask 077 && mkdir -p "$WORK/etcd")
printf %s "$CA" > "$WORK/etcd/ca.crt"
printenv RUNBOOK_ETCD_CA_KEY > "$WORK/etcd/ca.key"

for name in $NAMES; do
  set -- init phase certs
  if [ -e "$KUBEADM_PKI/$name.crt" ]; then
    cp "$KUBEADM_PKI/$name.crt" "$KUBEADM_PKI/$name.key" "$(dirname "$WORK/$name")"
    set -- certs renew
  fi
  printf %s "$CONFIG" | with_config kubeadm "$@" "$(echo "$name" | tr / -)" >&2
done

for name in $NAMES; do
  put_file "$KUBEADM_PKI/$name.key" 600 < "$WORK/$name.key"
  put_file "$KUBEADM_PKI/$name.crt" 644 < "$WORK/$name.crt"
done
[ -e "$KUBEADM_PKI/etcd/ca.crt" ] || put_file "$KUBEADM_PKI/etcd/ca.crt" 644 < "$WORK/etcd/ca.crt"
