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
  'repair-node -e node=w1'
  'repair-member -e host=cp1'
  'quarantine-member -e host=cp1'
  'change-address -e node=w1'
  'unblock-pending-pod -e pod=pending -e node=w2 -e taint=held:NoSchedule'
  'controller-manager-on-host'
  'upgrade-cluster -e version=1.34.4'
  'verify-backup -e snapshot=BACKUP'
  'restore-objects -e snapshot=BACKUP -e namespace=default'
  'restore-etcd-quorum -e snapshot=BACKUP -e discard_live_data=true'
)

# They would find that no kubelet reports for these Nodes, and that these pods have no owner.
stop_controllers() {
  lab on cp1 sed -i 's/--controllers=.*/--controllers=bootstrapsigner,tokencleaner/' /etc/kubernetes/manifests/kube-controller-manager.yaml
  until lab on cp1 pgrep -f 'controllers=bootstrapsigner' > /dev/null; do sleep 1; done
}

add_pending_pod() {
  lab kube cp1 taint node w2 held:NoSchedule > /dev/null
  lab kube cp1 run pending --image lab.test/busybox:1 --overrides '{"spec": {"nodeSelector": {"kubernetes.io/hostname": "w2"}}}' > /dev/null
}

# add_nodes FIRST LAST
add_nodes() {
  local get=(lab kube cp1 get --show-managed-fields -o json)
  { "${get[@]}" node w1 && "${get[@]}" -n kube-node-lease lease w1 && "${get[@]}" -n kube-system pod -l k8s-app=kube-proxy; } |
    jq -s '.[2] |= .items[0]' |
    lab run python3 -B "$here/objects.py" "$(lab address cp1)" "$(lab path)/hosts/cp1/rootfs/etc/kubernetes/pki/etcd" "$@"
  lab kube cp1 get pod "app-19-$2" > /dev/null
}

measure_objects() {
  local nodes=$1 inside=("$lab" run) command name names=() kubectl="kubectl, $1 Nodes" backup
  apply_on_lab backup etcd-backup -e "dir=$work/backups-$nodes"
  backup=$(echo "$work/backups-$nodes"/*)
  for _ in $(seq "$rounds"); do
    timed "$kubectl" "${inside[@]}" kubectl --kubeconfig "$(lab path)/hosts/cp1/rootfs/etc/kubernetes/admin.conf" get nodes,pods -A -o json
    [ "$(grep -c '^            "kind": "Pod"' "$work/log")" -ge $((20 * nodes)) ] || fail 'kubectl did not list every pod'
    names=()
    for command in status diagnose "${plans[@]/#/plan }"; do
      name="${command%% -*}, $nodes Nodes" && names+=("$name")
      # shellcheck disable=SC2016,SC2086
      timed "$name" sh -c '"$@"; echo $? > "$0"' "$work/$name.code" \
        "${inside[@]}" "$runbook" ${command/BACKUP/$backup} -i "$(lab path)/inventory.ini"
      [ -z "${VERBOSE:-}" ] || tail -n 12 "$work/log"
      # diagnose finds the Pending pod. A plan may be refused, such as one that would cut off the Nodes outside the inventory.
      case $name:$(< "$work/$name.code") in
        status*:0 | diagnose*:1 | plan*:[03]) ;;
        *) tail -n 30 "$work/log" >&2 && fail "$name failed" ;;
      esac
    done
  done
  report "$kubectl"
  for name in "${names[@]}"; do report "$name" "$(against "$name" "$kubectl"), exit code $(< "$work/$name.code")"; done
}

part_objects() {
  lab up small
  add_pending_pod
  stop_controllers
  add_nodes 1 200
  measure_objects 200
  add_nodes 201 2000
  measure_objects 2000
  lab down
}
