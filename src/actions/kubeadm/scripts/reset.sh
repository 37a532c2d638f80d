# shellcheck shell=sh disable=SC2154
# Sets a host's data and keys aside.

reset_etcd() {
  # etcd must not write while its data moves, nor be started again.
  is_service etcd || [ ! -e "$(manifest_of etcd)" ] || systemctl stop kubelet
  end_pod etcd 0
  if is_service etcd; then
    systemctl -q disable etcd
    for path in /etc/etcd.env /etc/etcd.env.stopped; do set_aside "$path"; done
  fi
  # The data folder is often a mount point, so only its content moves. kubeadm would delete whatever stayed.
  for path in "$etcd_dir"/* "$etcd_dir"/.[!.]*; do [ "${path##*/}" = lost+found ] || set_aside "$path"; done
  set_aside "$state/restores"
}

reset_node() {
  command -v kubeadm > /dev/null || [ -e /etc/kubernetes/kubelet.conf ] || return 0
  systemctl stop kubelet
  copy_aside /var/lib/kubelet/pki
  copy_aside /var/lib/kubelet/config.yaml
  # Without its kubeconfigs, kubeadm does not wait for an API server that has lost its etcd.
  for path in /etc/kubernetes/*.conf /etc/kubernetes/*manifests/* "$pki"/*; do set_aside "$path"; done

  kubeadm reset --force --skip-phases remove-etcd-member ${runtime:+--cri-socket "$runtime"} >&2

  # With the runtime down, kubeadm only warns, and the containers run on under their shims.
  in_pod='/pods/[^/ ]*/etc-hosts[^ ]* /etc/hosts '
  if ! grep -qs "$in_pod" /proc/1/mountinfo; then
    grep -ls "$in_pod" /proc/[0-9]*/mountinfo | cut -d/ -f3 | xargs -r kill -s KILL 2> /dev/null || :
  fi
}
