version: 1
name: add-control-plane
description: >-
  Add a blank host as a control plane of a kubeadm cluster with stacked etcd.
  It may be one that a restore left out, once it is rebuilt or quarantined.

params:
  new: {type: host, explicit: true, description: The blank host to add}
  update_inventory: {type: bool, default: true, description: Write the change to the inventory; false only prints it}

done_when:
  - name: The host is a control plane
    kubeadm.replaced: {new: "{{ new }}"}

preconditions:
  - name: etcd is healthy, with a stable leader
    etcd.health: {}
  - name: No other machine runs under its old Node
    when: &has_old_node new in cluster.nodes
    kubeadm.can_leave: {host: "{{ new }}"}
  - name: The new host is ready
    kubeadm.can_join: {host: "{{ new }}", replacing: &old "{{ new if new in cluster.nodes else none }}"}

invariants:
  - etcd.quorum: {}
  - kube.api_ready: {}

steps:
  - id: snapshot
    name: Back up etcd
    etcd.snapshot: {}

  - id: preflight
    name: Rehearse the join while there is still a way back
    hosts: "{{ new }}"
    kubeadm.preflight: {}

  - id: remove_node
    name: Delete the Node that {{ new }} had before
    when: *has_old_node
    kube.remove_node: {node: "{{ new }}"}

  - id: admit
    name: Admit {{ new }}
    use: parts/admit-control-plane
    with: {new: "{{ new }}", old: *old, update_inventory: "{{ update_inventory }}"}
