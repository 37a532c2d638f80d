# Waits until no API server runs with other etcd servers than its manifest's. kubelet ends the old one by itself.
outdated_servers() {
  wanted=$(grep -o -e "--etcd-servers=[^ \"']*" "$(manifest_of kube-apiserver)" | tail -n 1)
  for process in $(pod_processes kube-apiserver); do
    grep -qszxF -e "$wanted" "/proc/$process/cmdline" || echo "$process"
  done
}

manifest_is_enabled kube-apiserver && systemctl -q is-active "$KUBELET_UNIT" || exit 0
grace=20
while [ -n "$(outdated_servers)" ]; do
  # With its port closed and its requests done, only watches keep it for another half minute.
  port_is_open "$PORT" || [ $((grace -= 1)) -ge 0 ] || outdated_servers | xargs -r kill -s KILL 2> /dev/null || :
  sleep 0.1
done
