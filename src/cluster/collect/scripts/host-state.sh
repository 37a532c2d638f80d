# Prints what a survey needs beyond a host's facts. It prints no key.
print_section running
pod_processes etcd
if ! pod_runs etcd; then
  print_section last-run
  if is_etcd_service etcd; then
    run="_SYSTEMD_INVOCATION_ID=$(unit_property "$ETCD_UNIT" InvocationID)"
    journalctl -q "$run" -n 2000 -o cat 2> /dev/null | error_lines
    ended=$(journalctl -q "$run" -n 1 -o short-unix 2> /dev/null | sed -n '1s/[. ].*//p')
  else
    log=$(pod_log_files etcd | head -n 1)
    tail -c 262144 "$log" 2> /dev/null | error_lines
    ended=$(stat -Lc %Y "$log" 2> /dev/null || :)
  fi
  print_section changed-since
  find -H "$ETCD_DATA/member" -newerct "@$((${ended:-0} + 1))" 2> /dev/null | head -n 1
fi
print_section twins
grep -ls -e '--initial-advertise-peer-urls' "$MANIFESTS_DIR"/* | grep -vxF "$MANIFESTS_DIR/etcd.yaml" || :
print_section data-kib
du -skH "$ETCD_DATA/member" 2> /dev/null | cut -f1
print_section free-kib
free_kib "$ETCD_DATA"
for path in "$KUBEADM_PKI"/*.crt "$KUBEADM_PKI"/etcd/*.crt "$KUBELET_CLIENT_CERTIFICATE" \
  "$MEMBER_CA" "$MEMBER_CERTIFICATE" "$CLIENT_CERTIFICATE"; do
  [ -f "$path" ] || continue
  print_section "$path"
  print_certificates "$path"
done
for name in admin controller-manager scheduler kubelet; do
  [ -f "$KUBERNETES_DIR/$name.conf" ] || continue
  print_section "$KUBERNETES_DIR/$name.conf"
  kubeconfig_certificate "$KUBERNETES_DIR/$name.conf" client-certificate-data
done
