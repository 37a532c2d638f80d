# shellcheck shell=sh disable=SC2154
# Sets a node's data and PKI aside, then lets kubeadm clean up. Prints where they went.
systemctl stop kubelet

# etcd must not write while its data moves.
end_pod etcd 0

# The data folder is often a mount point, so only its content moves. kubeadm would delete whatever stayed.
for path in "$etcd_dir"/* "$etcd_dir"/.[!.]*; do [ "${path##*/}" = lost+found ] || set_aside "$path"; done
set_aside "$state/restores"
copy_aside /var/lib/kubelet/pki
copy_aside /var/lib/kubelet/config.yaml
# Without its kubeconfigs, kubeadm does not wait for an API server that has lost its etcd.
for path in /etc/kubernetes/*.conf /etc/kubernetes/*manifests/* /etc/kubernetes/pki/*; do set_aside "$path"; done

kubeadm reset --force --skip-phases remove-etcd-member ${runtime:+--cri-socket "$runtime"} >&2

# With the runtime down, kubeadm only warns, and the containers run on under their shims.
in_pod='/pods/[^/ ]*/etc-hosts[^ ]* /etc/hosts '
if ! grep -qs "$in_pod" /proc/1/mountinfo; then
  grep -ls "$in_pod" /proc/[0-9]*/mountinfo | cut -d/ -f3 | xargs -r kill -s KILL 2> /dev/null || :
fi
printf %s "$aside"
