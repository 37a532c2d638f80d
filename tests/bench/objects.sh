# shellcheck shell=bash disable=SC2154
# status, diagnose and plans on a cluster with thousands of Nodes and pods, against one kubectl that lists them all.

plans=(
  'replace-master -e old=cp1 -e new=w3'
  'add-control-plane -e new=w3'
  'add-worker -e new=w3'
  'remove-node -e node=w1'
  'rolling-reboot -e only=w1'
  'renew-certificates'
  'repoint-endpoint -e endpoint=cp1'
  'reconfigure -e add_san=api.example'
  'rotate-ca'
  'rotate-encryption-key'
  'etcd-backup'
  'etcd-defrag'
)

# They would find that no kubelet reports for these Nodes, and that these pods have no owner.
stop_controllers() {
  lab on cp1 sed -i 's/--controllers=.*/--controllers=bootstrapsigner,tokencleaner/' /etc/kubernetes/manifests/kube-controller-manager.yaml
  until lab on cp1 pgrep -f 'controllers=bootstrapsigner' > /dev/null; do sleep 1; done
}

# add_nodes FIRST LAST
add_nodes() {
  local get=(lab kube cp1 get --show-managed-fields -o json)
  { "${get[@]}" node w1 && "${get[@]}" -n kube-node-lease lease w1 && "${get[@]}" -n kube-system pod -l k8s-app=kube-proxy; } |
    jq -s '.[2] |= .items[0]' |
    "$here/../lab/bin/lab" run python3 "$here/objects.py" "$(lab address cp1)" "$(lab path)/hosts/cp1/rootfs/etc/kubernetes/pki/etcd" "$@"
  lab kube cp1 get pod "app-19-$2" > /dev/null
}

measure_objects() {
  local nodes=$1 inside=("$here/../lab/bin/lab" run) command exit_code name names=() kubectl="kubectl, $1 Nodes"
  for _ in $(seq "$rounds"); do
    timed "$kubectl" "${inside[@]}" kubectl --kubeconfig "$(lab path)/hosts/cp1/rootfs/etc/kubernetes/admin.conf" get nodes,pods -A -o json
    [ "$(grep -c '^            "kind": "Pod"' "$work/log")" -ge $((20 * nodes)) ] || fail 'kubectl did not list every pod'
    names=()
    for command in status diagnose "${plans[@]/#/plan }"; do
      name="${command%% -*}, $nodes Nodes" && names+=("$name")
      # It would leave the Nodes that are not in the inventory without an API server, so it is refused.
      [[ $command == *replace-master* ]] && exit_code=3 || exit_code=0
      # shellcheck disable=SC2016,SC2086
      timed "$name" sh -c '"$@"; [ $? = "$0" ]' "$exit_code" "${inside[@]}" "$runbook" $command -i "$(lab path)/inventory.ini"
    done
  done
  report "$kubectl"
  for name in "${names[@]}"; do report "$name" "$(against "$name" "$kubectl")"; done
}

part_objects() {
  lab up small
  stop_controllers
  add_nodes 1 200
  measure_objects 200
  add_nodes 201 2000
  measure_objects 2000
  lab down
}
