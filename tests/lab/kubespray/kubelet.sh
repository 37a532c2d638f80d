# shellcheck shell=sh
# NAME ADDRESS: Kubespray's unit for kubelet and, on a host that has joined, the two files that it reads.
cd /etc/kubernetes || exit
if [ -e /var/lib/kubelet/config.yaml ]; then
  # These settings are in no ConfigMap.
  printf 'address: %s\nmaxPods: 77\nprotectKernelDefaults: true\n' "$2" | cat /var/lib/kubelet/config.yaml - > kubelet-config.yaml
  # shellcheck source=/dev/null
  . /var/lib/kubelet/kubeadm-flags.env
  cat > kubelet.env << FILE
KUBELET_ADDRESS="--node-ip=$2"
KUBELET_HOSTNAME="--hostname-override=$1"
KUBELET_ARGS="--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \\
--config=/etc/kubernetes/kubelet-config.yaml \\
--kubeconfig=/etc/kubernetes/kubelet.conf \\
$KUBELET_KUBEADM_ARGS"
FILE
fi
# Kubespray installs no package.
rm -rf /usr/lib/systemd/system/kubelet.service /usr/lib/systemd/system/kubelet.service.d
cat > /etc/systemd/system/kubelet.service << 'FILE'
[Unit]
After=containerd.service
StartLimitIntervalSec=0

[Service]
EnvironmentFile=-/etc/kubernetes/kubelet.env
ExecStart=/usr/local/bin/kubelet $KUBELET_ADDRESS $KUBELET_HOSTNAME $KUBELET_ARGS
Restart=always
RestartSec=10s

[Install]
WantedBy=multi-user.target
FILE
systemctl daemon-reload
systemctl -q reenable kubelet
