version: 1
name: add-before-removing
description: Join the replacements while the old control-plane nodes are still running.

params:
  choice: {type: data, description: The outputs of parts/choose-replacement}
  update_inventory: {type: bool, description: "Write the change to the inventory file. If false, only print the change"}
  ignore_checks: {type: string, default: null, description: "kubeadm preflight checks to skip, separated by commas"}
  learner_timeout: {type: duration, default: 30m, description: How long the new etcd member may take to catch up}

steps:
  - id: open
    name: Set the endpoint and CA that the join will use
    kubeadm.repoint_cluster: {to: "{{ cluster.endpoint or cluster.hosts[choice.old[0]].api }}", from: []}

  - id: grow
    name: Join the new node first
    hosts: "{{ choice.new }}"
    serial: 1
    use: admit-control-plane
    with:
      new: "{{ inventory_hostname }}"
      leaving: "{{ choice.old }}"
      places: "{{ choice.places }}"
      ignore_checks: "{{ ignore_checks }}"
      learner_timeout: "{{ learner_timeout }}"

  - id: grow_inventory
    name: Replace the old node in the inventory
    for_each: choice.new
    inventory.replace:
      old: "{{ choice.predecessors[item] }}"
      new: "{{ item }}"
      peers: "{{ choice.places.peers }}"
      pins: "{{ choice.places.pins }}"
      required: "{{ choice.by_kubespray }}"
      print_only: "{{ not update_inventory }}"
    irreversible: true # The inventory must keep matching the cluster.

  # If every node that can hold the floating address leaves, the new ones must hold it first.
  - id: keepalived
    name: Start keepalived on the new node
    hosts: "{{ choice.places.keepalived }}"
    allow_empty: true
    control_plane.keepalived: {endpoint: "{{ choice.endpoint }}"}
