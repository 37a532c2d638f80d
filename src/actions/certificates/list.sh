# shellcheck shell=sh disable=SC2154
# Prints the certificates that kubeadm and kubelet keep, each in a section that starts with $mark. It prints no key.
for name in ca front-proxy-ca etcd/ca apiserver apiserver-kubelet-client apiserver-etcd-client front-proxy-client \
  etcd/server etcd/peer etcd/healthcheck-client; do
  set -- "$@" "/etc/kubernetes/pki/$name.crt"
done
for path in "$@" /var/lib/kubelet/pki/kubelet-client-current.pem /var/lib/kubelet/pki/kubelet.crt /etc/kubernetes/*.conf; do
  [ -f "$path" ] || continue
  printf '\n%s %s\n' "$mark" "$path"
  case $path in
    */admin.conf | */super-admin.conf | */controller-manager.conf | */scheduler.conf | */kubelet.conf)
      sed -n 's/^ *client-certificate-data: *//p' "$path" | head -n 1 | base64 -d 2> /dev/null || :
      ;;
    *) sed -n '/BEGIN CERTIFICATE/,/END CERTIFICATE/p' "$path" ;;
  esac
done
