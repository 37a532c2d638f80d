# Prints what a survey needs beyond a host's facts. It prints no key.
print_section running
pod_processes etcd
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
