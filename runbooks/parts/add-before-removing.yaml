version: 1
name: add-before-removing
description: Join the successors while the old control planes still run.

params:
  choice: {type: data, description: What parts/choose-replacement gave}
  update_inventory: {type: bool, description: Write the change to the inventory; false only prints it}

steps:
  - id: open
    name: Give the join an endpoint and the right CA
    kubeadm.repoint_cluster: {to: "{{ cluster.endpoint or cluster.hosts[choice.old[0]].api }}", from: []}

  - id: grow
    name: Admit the new node first
    hosts: "{{ choice.new }}"
    serial: 1
    use: admit-control-plane
    with: {new: "{{ inventory_hostname }}", leaving: "{{ choice.old }}", places: "{{ choice.places }}"}

  - id: grow_inventory
    name: Update the inventory
    for_each: choice.new
    inventory.replace:
      old: "{{ choice.predecessors[item] }}"
      new: "{{ item }}"
      peers: "{{ choice.places.peers }}"
      pins: "{{ choice.places.pins }}"
      required: "{{ choice.by_kubespray }}"
      print_only: "{{ not update_inventory }}"
    irreversible: true # It must go on matching the cluster.
