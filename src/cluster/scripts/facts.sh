# shellcheck shell=sh disable=SC2154
# Prints what a host holds of a cluster, in sections that start with $mark.
section() { printf '\n%s %s\n' "$mark" "$1"; }

section hostname
uname -n
section addresses
ip -o addr show 2> /dev/null | awk '{ sub("/.*", "", $4); print $4 }'
for path in manifests/etcd.yaml manifests/kube-apiserver.yaml pki/ca.crt admin.conf \
  stopped-manifests/etcd.yaml stopped-manifests/kube-apiserver.yaml \
  pki/etcd/ca.crt pki/etcd/healthcheck-client.crt pki/etcd/healthcheck-client.key; do
  if [ -f "/etc/kubernetes/$path" ]; then
    section "$path"
    cat "/etc/kubernetes/$path"
  fi
done
section kubelet-ca
sed -n 's/^ *certificate-authority-data: *//p' /etc/kubernetes/kubelet.conf 2> /dev/null | head -n 1 | base64 -d 2> /dev/null || :
section kubelet
systemctl is-active kubelet 2> /dev/null || :
section kubelet-flags
sed -n 's/^containerRuntimeEndpoint: *"*\([^" ][^"]*\)"*$/--container-runtime-endpoint=\1/p' \
  /var/lib/kubelet/config.yaml /var/lib/kubelet/instance-config.yaml 2> /dev/null || :
cat /var/lib/kubelet/kubeadm-flags.env /etc/default/kubelet /etc/sysconfig/kubelet 2> /dev/null || :
section leftovers
for path in /etc/kubernetes/*.conf /etc/kubernetes/*manifests/* /etc/kubernetes/pki/ca.key /etc/kubernetes/pki/*.crt \
  /etc/kubernetes/pki/etcd/*.crt /var/lib/etcd/member /var/lib/kubelet/pki/kubelet-client-current.pem /etc/etcd.env; do
  [ ! -e "$path" ] || echo "$path"
done
section restores
cat "$state"/restores/*.json 2> /dev/null || :
section unfinished-restore
cat "$state/restores/unfinished" 2> /dev/null || :
section clock
date +%s.%N
