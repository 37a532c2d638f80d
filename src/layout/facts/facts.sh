# Prints what a host holds of a cluster. Those of $PATHS that exist tell its layout.
print_section hostname
uname -n
print_section architecture
uname -m
print_section addresses
host_addresses
print_section paths
for path in $PATHS; do [ ! -e "$path" ] || echo "$path"; done
for path in $FILES; do print_file "$path" "$path"; done

setting() { sed -n "s/^$1=//p" "$settings" | tail -n 1 | tr -d "\"'\r"; }
for settings in "$ETCD_ENV_FILE" "$DISABLED_ETCD_ENV_FILE"; do
  [ -f "$settings" ] || continue
  print_file etcd-settings "$settings"
  ca=$(setting ETCD_TRUSTED_CA_FILE)
  certificate=$(setting ETCDCTL_CERT)
  key=$(setting ETCDCTL_KEY)
  if [ ! -f "$certificate" ]; then
    certificate=$(setting ETCD_PEER_CERT_FILE)
    key=$(setting ETCD_PEER_KEY_FILE)
  fi
  print_file etcd-ca "$ca"
  print_file etcd-certificate "$certificate"
  print_file etcd-key "$key"
  [ ! -s "${ca%/*}/ca-key.pem" ] || print_section etcd-ca-key
  print_section etcd-unit
  systemctl cat "$ETCD_UNIT.service" 2> /dev/null || :
  print_section etcd-program
  program=$(systemctl show -p ExecStart "$ETCD_UNIT.service" 2> /dev/null | sed -n 's|.* argv\[\]=\(/[^ ]*/etcd\) ;.*|\1|p')
  echo "$program"
  # A wrapper must not be run: it would start a second member.
  if [ "$(head -c 2 "$program" 2> /dev/null)" = '#!' ]; then
    print_file etcd-wrapper "$program"
  else
    print_section etcd-version
    "$program" --version 2> /dev/null | head -n 1
  fi
  break
done

[ ! -s "$KUBEADM_PKI/etcd/ca.key" ] || print_section etcd-pod-ca-key

print_section kubelet-ca
kubeconfig_certificate "$KUBELET_KUBECONFIG" certificate-authority-data
print_section kubelet
systemctl is-active "$KUBELET_UNIT" 2> /dev/null || :
print_section kubelet-flags
sed -n 's/^containerRuntimeEndpoint *: *"*\([^" ][^"]*\)"*$/--container-runtime-endpoint=\1/p' \
  "$KUBELET_CONFIG" "$KUBELET_DIR/instance-config.yaml" "$KUBERNETES_DIR/kubelet-config.yaml" \
  "${ETCD_HOST_DROP_IN%/*}/kubelet.conf" 2> /dev/null || :
cat "$KUBELET_DIR/kubeadm-flags.env" /etc/default/kubelet /etc/sysconfig/kubelet "$KUBERNETES_DIR/kubelet.env" \
  "$ETCD_HOST_DROP_IN" 2> /dev/null || :
print_section kubelet-command
process=$(systemctl show -p MainPID "$KUBELET_UNIT" 2> /dev/null | cut -d= -f2)
tr '\0' '\n' 2> /dev/null < "/proc/${process:-0}/cmdline" || :
print_section etcd-fence
! systemctl -q is-enabled runbook-etcd-fence 2> /dev/null || cat /etc/runbook/etcd-fence.addresses
print_section leftovers
for path in "$KUBERNETES_DIR"/*.conf "$KUBERNETES_DIR"/*manifests/* "$DEFAULT_ETCD_DIR/member" "$KUBELET_CLIENT_CERTIFICATE" \
  "$ETCD_ENV_FILE" "$DISABLED_ETCD_ENV_FILE" "$EVENTS_ENV_FILE"; do
  [ ! -e "$path" ] || echo "$path"
done
for pki in "$KUBEADM_PKI" "$KUBESPRAY_PKI"; do
  print_section "leftovers in $pki"
  for path in "$pki/ca.key" "$pki"/*.crt "$pki"/etcd/*.crt; do [ ! -e "$path" ] || echo "$path"; done
done
print_section restores
cat "$STATE"/restores/*.json 2> /dev/null || :
print_file unfinished-restore "$STATE/restores/unfinished"
print_section clock
date +%s.%N
