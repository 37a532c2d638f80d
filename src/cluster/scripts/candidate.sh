# shellcheck shell=sh disable=SC2154
# Prints what decides whether a host can become a control plane, in sections that start with $mark.
section() { printf '\n%s %s\n' "$mark" "$1"; }

section kubeadm
kubeadm version -o short 2> /dev/null || :
section kubelet
kubelet --version 2> /dev/null || :
section kubelet-unit
systemctl show -p LoadState kubelet 2> /dev/null || :
section runtimes
for socket in /run/containerd/containerd.sock /run/crio/crio.sock /run/cri-dockerd.sock $donor_runtime; do
  if grep -q " \(/var\)\?${socket#/var}\$" /proc/net/unix; then echo "${socket#/var}"; fi
done | sort -u
section docker-process
# Asking Docker would start it, where systemd holds its socket.
grep -lsx dockerd /proc/[0-9]*/comm || :
section docker-program
command -v dockerd || :
section ports
cat /proc/net/tcp /proc/net/tcp6 2> /dev/null | awk '$4 == "0A" { sub(".*:", "", $2); print $2 }'
section swap
sed 1d /proc/swaps 2> /dev/null || :
section source
ip route get "$peer" 2> /dev/null | sed -n 's/.* src \([^ ]*\).*/\1/p'
section free-kib
folder=$etcd_dir
while [ ! -d "$folder" ]; do folder=$(dirname "$folder"); done
df -Pk "$folder" | awk 'NR == 2 { print $4 }'
section etcd-data
[ ! -d "$etcd_dir" ] || find "$etcd_dir/" -mindepth 1 -maxdepth 1 ! -name lost+found
