# Runs the staged kubeadm. On a control-plane node, whose API server has $PORT, it also keeps that server's outages short:
# left alone, each lasts long enough for the nodes that use it to turn NotReady, and their pods to leave their Services.
shorten_outages() {
  served='' had_etcd='' closed=0
  while sleep 0.5 && kill -0 $$; do
    server=$(pod_processes kube-apiserver) has_etcd=$(pod_processes etcd)
    if grep -qs ":$(printf %04X "$PORT") 0*:0000 0A" /proc/net/tcp /proc/net/tcp6; then
      served=$server closed=0
      # kubelet asks it before starting the new etcd, and without its only member it lets each request time out.
      if [ -n "$had_etcd" ] && [ -z "$has_etcd" ] && ! grep -q -e '--etcd-servers=.*,' "$MANIFESTS_DIR/kube-apiserver.yaml"; then
        signal_pod KILL kube-apiserver
      fi
    elif [ "$server" = "$served" ] && [ $((closed += 1)) -gt 4 ]; then
      # With its port closed and its requests done, only watches keep it for another half minute.
      echo "$served" | xargs -r kill -s KILL 2> /dev/null || :
    fi
    had_etcd=$has_etcd
  done
}

copy_aside "$MANIFESTS_DIR"
copy_aside "$KUBELET_CONFIG"
if [ -n "$PORT" ]; then
  shorten_outages > /dev/null 2>&1 &
  trap 'kill $! || :' EXIT
fi
# shellcheck disable=SC2086
"$(upgrade_dir)/kubeadm" upgrade $VERB --ignore-preflight-errors="$IGNORED_CHECKS" ${PATCHES_FLAG:+"$PATCHES_FLAG"}
