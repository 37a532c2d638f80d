version: 1
name: add-control-plane
description: >-
  Add a blank host as a control plane of a kubeadm or Kubespray cluster.
  It may be one that a restore left out, once it is rebuilt or quarantined.

params:
  new: {type: host, explicit: true, description: The blank host to add}
  accept_differences: {type: bool, explicit: true, default: false,
                       description: Go ahead although the new node will lack something that another has}
  update_inventory: {type: bool, default: true, description: Write the change to the inventory; false only prints it}

vars:
  places: "{{ steps.places }}"
  has_old_node: "{{ new in cluster.nodes }}"
  old_node: "{{ new if has_old_node else none }}"

done_when:
  - name: The host is a control plane
    kubeadm.replaced: {new: "{{ new }}"}

preconditions:
  - {name: The release and layout are supported, kubeadm.supported: {}}
  - {name: etcd has no split brain, etcd.one_cluster: {}}
  - name: etcd is healthy, with a stable leader
    etcd.health: {}
  - name: The cluster has an endpoint
    assert:
      that: cluster.endpoint is not none
      message: kubeadm-config names no controlPlaneEndpoint
      hint: "set one there, such as a control plane's address"
  - name: No other machine runs under its old Node
    when: has_old_node
    kubeadm.can_leave: {host: "{{ new }}"}
  - name: The new host is ready
    kubeadm.can_join: {host: "{{ new }}", replacing: "{{ old_node }}", accept_differences: "{{ accept_differences }}"}

invariants:
  - etcd.quorum: {}
  - kube.api_ready: {}

steps:
  - id: places
    name: Choose its duties
    control_plane.places: {new: ["{{ new }}"]}

  - id: differences
    name: Look for what a join cannot carry over
    kubeadm.differences: {accept: "{{ accept_differences }}"}

  - id: snapshot
    name: Back up etcd
    etcd.snapshot: {}

  - id: prepare
    name: Prepare {{ new }}
    use: parts/prepare-control-planes
    with: {new: ["{{ new }}"], places: "{{ places }}"}

  - id: preflight
    name: Run the join's preflight checks while there is still a way back
    hosts: "{{ places.api_servers }}"
    allow_empty: true
    kubeadm.preflight: {}

  - id: remove_node
    name: Delete the Node that {{ new }} had before
    when: has_old_node
    kube.remove_node: {node: "{{ new }}"}

  - id: admit
    name: Admit {{ new }}
    use: parts/admit-control-plane
    with: {new: "{{ new }}", leaving: "{{ [new] if has_old_node else [] }}", places: "{{ places }}"}

  - id: inventory
    name: Update the inventory
    inventory.replace:
      old: "{{ old_node }}"
      new: "{{ new }}"
      peers: "{{ places.peers }}"
      pins: "{{ places.pins }}"
      print_only: "{{ not update_inventory }}"
    irreversible: true # It must go on matching the cluster.

  - id: introduce
    name: Introduce it to the others
    use: parts/introduce-control-planes
    with: {places: "{{ places }}", endpoint: "{{ cluster.endpoint }}", accept_differences: "{{ accept_differences }}"}

  - id: prove_etcd
    name: Prove that all voters hold the same data
    etcd.health: {voters: "{{ cluster.members | length + places.members | length }}", equal_hashes: true}
    timeout: 1m

  - id: prove_nodes
    name: Prove that the nodes are Ready
    needs: [introduce]
    kube.nodes_ready: {hosts: "{{ cluster.working_nodes + places.api_servers }}"}
