version: 1
name: add-control-plane
description: >-
  Add a blank host as a control plane of a kubeadm cluster with stacked etcd.
  It may be one that a restore left out, once it is rebuilt or quarantined.

params:
  new: {type: host, explicit: true, description: The blank host to add}
  accept_differences: {type: bool, explicit: true, default: false, description: Go ahead although the new node will lack something that another has}
  update_inventory: {type: bool, default: true, description: Write the change to the inventory; false only prints it}

done_when:
  - name: The host is a control plane
    kubeadm.replaced: {new: "{{ new }}"}

preconditions:
  - {name: The release and layout are supported, kubeadm.supported: {}}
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
  - id: differences
    name: Look for what a join cannot carry over
    kubeadm.differences: {accept: "{{ accept_differences }}"}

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
    with: {new: "{{ new }}", old: *old, leaving: "{{ [new] if new in cluster.nodes else [] }}", update_inventory: "{{ update_inventory }}"}

  - id: prove_etcd
    name: Prove that all voters hold the same data
    etcd.health: {voters: "{{ cluster.members | length + 1 }}", equal_hashes: true}
    timeout: 1m

  - id: prove_nodes
    name: Prove that the nodes are Ready
    needs: [admit]
    kube.nodes_ready: {hosts: "{{ cluster.working_nodes + [new] }}"}
