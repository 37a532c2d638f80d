version: 1
name: add-control-plane
description: >-
  Add a blank host to a kubeadm or Kubespray cluster as a control-plane node. A host that a restore left out can be
  added once it has been rebuilt or quarantined.

params:
  new: {type: host, explicit: true, description: "The blank host to add. It must be in the inventory, in any group"}
  accept_differences: {type: bool, explicit: true, default: false,
                       description: Continue even if the new node will be missing something that its peers have}
  ignore_checks: {type: string, explicit: true, default: null,
                  description: "kubeadm preflight checks to skip in the join, separated by commas"}
  learner_timeout: {type: duration, default: 30m, description: How long the new etcd member may take to catch up}
  update_inventory: {type: bool, default: true,
                     description: "Write the change to the inventory file. If false, only print the change"}

vars:
  places: "{{ steps.places }}"
  has_old_node: "{{ new in cluster.nodes }}"
  old_node: "{{ new if has_old_node else none }}"

done_when:
  - name: The host is already a control-plane node
    kubeadm.replaced: {new: "{{ new }}"}

preconditions:
  - {name: The version and layout are supported, kubeadm.supported: {}}
  - {name: etcd has no split brain, etcd.one_cluster: {}}
  - {name: The API accepts writes, kube.writable: {}}
  - {name: The control plane is consistent, control_plane.health: {}}
  - name: etcd is healthy, with a stable leader
    etcd.health: {}
  - name: The cluster has a controlPlaneEndpoint
    assert:
      that: cluster.endpoint is not none
      message: kubeadm-config has no controlPlaneEndpoint
      hint: "set controlPlaneEndpoint in that ConfigMap, for example to a control-plane node's address"
  - name: No other machine uses the host's old Node
    when: has_old_node
    kubeadm.can_leave: {host: "{{ new }}"}
  - name: The new host is ready to join
    kubeadm.can_join: {host: "{{ new }}", replacing: "{{ old_node }}", accept_differences: "{{ accept_differences }}"}

invariants:
  - etcd.quorum: {}
  - kube.api_ready: {}

steps:
  - id: places
    name: Choose the new node's roles
    control_plane.places: {new: ["{{ new }}"]}

  - id: differences
    name: Check for settings that a join cannot copy
    kubeadm.differences: {accept: "{{ accept_differences }}"}

  - id: snapshot
    name: Save an etcd snapshot
    etcd.snapshot: {}

  - id: prepare
    name: Prepare {{ new }}
    use: parts/prepare-control-planes
    with: {new: ["{{ new }}"], places: "{{ places }}"}

  - id: preflight
    name: Run kubeadm's preflight checks for the join
    hosts: "{{ places.api_servers }}"
    allow_empty: true
    kubeadm.preflight: {ignore_checks: "{{ ignore_checks }}"}

  - id: remove_node
    name: Delete the host's old Node object
    when: has_old_node
    kube.remove_node: {node: "{{ new }}"}

  - id: admit
    name: Join {{ new }} to the cluster
    use: parts/admit-control-plane
    with:
      new: "{{ new }}"
      leaving: "{{ [new] if has_old_node else [] }}"
      places: "{{ places }}"
      ignore_checks: "{{ ignore_checks }}"
      learner_timeout: "{{ learner_timeout }}"

  - id: inventory
    name: Add the new node to the inventory's groups
    inventory.replace:
      old: "{{ old_node }}"
      new: "{{ new }}"
      peers: "{{ places.peers }}"
      pins: "{{ places.pins }}"
      print_only: "{{ not update_inventory }}"
    irreversible: true # The inventory must keep matching the cluster.

  - id: introduce
    name: Add the new node to the server lists
    use: parts/introduce-control-planes
    with: {places: "{{ places }}", endpoint: "{{ cluster.endpoint }}", accept_differences: "{{ accept_differences }}"}

  - id: prove_etcd
    name: Verify that all etcd voters have the same data
    etcd.health: {voters: "{{ cluster.members | length + places.members | length }}", equal_hashes: true}
    timeout: 1m

  - id: prove_nodes
    name: Verify that the nodes are Ready
    needs: [introduce]
    kube.nodes_ready: {hosts: "{{ cluster.working_nodes + places.api_servers }}"}
