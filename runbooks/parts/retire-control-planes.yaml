version: 1
name: retire-control-planes
description: Take the old control planes out of the cluster. No rollback brings an etcd member back.

params:
  choice: {type: data, description: What parts/choose-replacement gave}
  fenced: {type: hosts, by_name: true, default: [], description: The old hosts that are declared off}
  force: {type: bool, description: Also evict pods that no controller would start again}
  delete_emptydir_data: {type: bool, description: Also evict pods whose emptyDir data is lost}
  drain_timeout: {type: duration, description: How long evictions may take}
  update_inventory: {type: bool, description: Write the change to the inventory; false only prints it}

steps:
  - id: move_leader
    name: Move etcd's leadership away from the old node
    etcd.move_leader: {away_from: "{{ choice.old }}"}

  - id: drain
    name: Drain it
    hosts: "{{ choice.leaving_order }}"
    serial: 1
    when: cluster.hosts[inventory_hostname].joined and inventory_hostname in cluster.nodes
    kube.drain: {force: "{{ force }}", delete_emptydir_data: "{{ delete_emptydir_data }}"}
    timeout: "{{ drain_timeout }}"

  - id: remove_member
    name: Remove it from etcd
    hosts: "{{ choice.leaving_order }}"
    serial: 1
    etcd.member_remove: {}

  # At once, so that a run which stops leaves no blank host first for Kubespray.
  - id: inventory
    name: Update the inventory
    when: not choice.adds_first
    for_each: choice.new
    inventory.replace:
      old: "{{ choice.predecessors[item] }}"
      new: "{{ item }}"
      peers: "{{ choice.places.peers }}"
      pins: "{{ choice.places.pins }}"
      required: "{{ choice.by_kubespray }}"
      print_only: "{{ not update_inventory }}"
    irreversible: true # It must go on matching the cluster.

  - id: reset
    name: Set its data and PKI aside, and reset it
    hosts: "{{ choice.old }}"
    allow_unreachable: true
    kubeadm.reset: {}

  - id: remove_node
    name: Delete its Node
    hosts: "{{ choice.old }}"
    kube.remove_node: {fenced: "{{ fenced }}"}
