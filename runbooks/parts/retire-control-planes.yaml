version: 1
name: retire-control-planes
description: Remove the old control-plane nodes from the cluster. A rollback cannot re-add an etcd member.

params:
  choice: {type: data, description: The outputs of parts/choose-replacement}
  fenced: {type: hosts, by_name: true, default: [], description: The old hosts that are confirmed to be off}
  force: {type: bool, description: "Also evict pods that no controller would recreate, as `kubectl drain --force` does"}
  delete_emptydir_data: {type: bool, description: "Also evict pods that have emptyDir volumes, whose data is lost"}
  drain_timeout: {type: duration, description: How long to wait for a node's pods to be evicted}
  update_inventory: {type: bool, description: "Write the change to the inventory file. If false, only print the change"}

steps:
  - id: move_leader
    name: Move etcd leadership off the old node
    etcd.move_leader: {away_from: "{{ choice.old }}"}

  - id: drain
    name: Drain the old node
    hosts: "{{ choice.leaving_order }}"
    serial: 1
    when: cluster.hosts[inventory_hostname].joined and inventory_hostname in cluster.nodes
    kube.drain: {force: "{{ force }}", delete_emptydir_data: "{{ delete_emptydir_data }}"}
    timeout: "{{ drain_timeout }}"

  - id: remove_member
    name: Remove the old node's etcd member
    hosts: "{{ choice.leaving_order }}"
    serial: 1
    etcd.member_remove: {}

  # Done right away, so that an interrupted run never leaves a blank host first in Kubespray's inventory.
  - id: inventory
    name: Replace the old node in the inventory
    when: not choice.adds_first
    for_each: choice.new
    inventory.replace:
      old: "{{ choice.predecessors[item] }}"
      new: "{{ item }}"
      peers: "{{ choice.places.peers }}"
      pins: "{{ choice.places.pins }}"
      required: "{{ choice.by_kubespray }}"
      print_only: "{{ not update_inventory }}"
    irreversible: true # The inventory must keep matching the cluster.

  - id: reset
    name: Back up the old node's data and keys, then reset it
    hosts: "{{ choice.old }}"
    allow_unreachable: true
    kubeadm.reset: {}

  - id: remove_node
    name: Delete the old Node object and its pods
    hosts: "{{ choice.old }}"
    kube.remove_node: {fenced: "{{ fenced }}"}
