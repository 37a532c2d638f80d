# shellcheck shell=sh disable=SC2154
# Hands these static pods to a running kubelet. It does not wait for them.
start_pods() {
  verb=start
  for pod; do
    # A pod that kubelet has and does not run may be in a back-off of minutes, which only a restart ends.
    [ ! -e "$live_dir/$pod.yaml" ] || [ -n "$(pod_processes "$pod")" ] || verb=restart
    unpark "$pod"
  done
  for unit in containerd crio docker; do
    if systemctl -q is-enabled "$unit" 2> /dev/null; then systemctl start "$unit"; fi
  done
  systemctl reset-failed kubelet 2> /dev/null || :
  systemctl "$verb" kubelet
}
