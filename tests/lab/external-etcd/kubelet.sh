# shellcheck shell=sh
# A kubelet that only runs static pods, and knows no API server.
drop_ins=/etc/systemd/system/kubelet.service.d
mkdir -p $drop_ins /etc/kubernetes/manifests
cat > $drop_ins/kubelet.conf << CONFIG
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: 127.0.0.1
authentication: {anonymous: {enabled: false}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
containerRuntimeEndpoint: unix:///var/run/containerd/containerd.sock
staticPodPath: /etc/kubernetes/manifests
cgroupDriver: cgroupfs
failSwapOn: false
imageGCHighThresholdPercent: 100
evictionHard: {nodefs.available: "0%", imagefs.available: "0%", nodefs.inodesFree: "0%"}
CONFIG
printf '[Service]\nExecStart=\nExecStart=/usr/local/bin/kubelet --config=%s\nRestart=always\n' $drop_ins/kubelet.conf \
  > $drop_ins/20-etcd-service-manager.conf
systemctl daemon-reload
systemctl restart kubelet
