# Sets a node's keys, kubeconfigs and manifests aside, and runs `kubeadm reset`.
static_pod_processes() { grep -lsE '/[0-9a-f]{32}/(etc-hosts |containers/)' /proc/[0-9]*/mountinfo | cut -d/ -f3; }

has_command kubeadm || [ -e "$KUBELET_KUBECONFIG" ] || exit 0
# A host that only runs etcd may have kubeadm and no such unit, for which the status is 5.
systemctl stop "$KUBELET_UNIT" || [ $? = 5 ]

# kubeadm has the pods killed, and kube-vip and keepalived give up their address only when they are asked to end.
for pod in kube-apiserver kube-controller-manager kube-scheduler; do end_pod "$pod" 0; done
static_pod_processes | xargs -r kill -s TERM 2> /dev/null || :
end=$(($(date +%s) + 10))
while [ -n "$(static_pod_processes)" ] && [ "$(date +%s)" -lt "$end" ]; do sleep 0.2; done

copy_aside "$KUBELET_DIR/pki"
copy_aside "$KUBELET_CONFIG"
# Without its kubeconfigs, kubeadm does not wait for an API server that has lost its etcd.
for path in "$KUBERNETES_DIR"/*.conf "$KUBERNETES_DIR"/*manifests/* "$PKI_DIR"/*; do set_aside "$path"; done
# With this, the host's kubelet could join no cluster.
[ ! -e "$ETCD_HOST_DROP_IN" ] || { set_aside "$ETCD_HOST_DROP_IN" && systemctl daemon-reload; }
kubeadm reset --force --skip-phases remove-etcd-member ${CRI_ENDPOINT:+--cri-socket "$CRI_ENDPOINT"} >&2

# With the runtime down, kubeadm only warns, and the containers run on under their shims.
in_pod='/pods/[^/ ]*/\(etc-hosts[^ ]* /etc/hosts\|containers/[^ ]* /dev/termination-log\) '
if ! grep -qs "$in_pod" /proc/1/mountinfo; then
  grep -ls "$in_pod" /proc/[0-9]*/mountinfo | cut -d/ -f3 | xargs -r kill -s KILL 2> /dev/null || :
fi
