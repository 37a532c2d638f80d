# Prints the certificates that kubeadm and kubelet keep, each under its path. It prints no key.
set --
for name in ca front-proxy-ca etcd/ca apiserver apiserver-kubelet-client apiserver-etcd-client front-proxy-client \
  etcd/server etcd/peer etcd/healthcheck-client; do
  set -- "$@" "$KUBEADM_PKI/$name.crt"
done
for path in "$@" "$KUBELET_CLIENT_CERTIFICATE" "$KUBELET_SERVING_CERTIFICATE" "$KUBERNETES_DIR"/*.conf; do
  [ -f "$path" ] || continue
  print_section "$path"
  case $path in
    */admin.conf | */super-admin.conf | */controller-manager.conf | */scheduler.conf | */kubelet.conf)
      kubeconfig_certificate "$path" client-certificate-data
      ;;
    *) print_certificates "$path" ;;
  esac
done
