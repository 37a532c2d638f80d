# Prints what decides whether a host can join. The host's inputs are the donor's.
print_section kubeadm
kubeadm version -o short 2> /dev/null || :
print_section kubelet
kubelet --version 2> /dev/null || :
print_section kubelet-unit
systemctl show -p LoadState "$KUBELET_UNIT" 2> /dev/null || :
print_section runtimes
for socket in /run/containerd/containerd.sock /run/crio/crio.sock /run/cri-dockerd.sock $RUNTIME_SOCKET; do
  if socket_is_open "$socket"; then echo "${socket#/var}"; fi
done | sort -u
print_section docker-process
# Asking Docker would start it, where systemd holds its socket.
grep -lsx dockerd /proc/[0-9]*/comm || :
print_section docker-program
command -v dockerd || :
print_section ports
cat /proc/net/tcp /proc/net/tcp6 2> /dev/null | awk '$4 == "0A" { sub(".*:", "", $2); print $2 }'
print_section swap
sed 1d /proc/swaps 2> /dev/null || :
print_section source
source_address "$PEER"
print_section free-kib
free_kib "$ETCD_DATA"
print_section etcd-data
[ ! -d "$ETCD_DATA" ] || find "$ETCD_DATA/" -mindepth 1 -maxdepth 1 ! -name lost+found
