version: 1
name: admit-control-plane
description: Join a blank host as a control plane, and enter it in the inventory.

params:
  new: {type: host, description: The blank host}
  old: {type: host, default: null, description: "The host whose place it takes, if any; it may be the same"}
  leaving: {type: hosts, default: [], description: All the hosts that leave}
  update_inventory: {type: bool, description: Write the change to the inventory}

steps:
  - id: join
    name: Join {{ new }} as a control plane
    hosts: "{{ new }}"
    kubeadm.join: {replacing: "{{ leaving }}"}

  - id: inventory
    name: Update the inventory
    inventory.replace:
      old: "{{ old }}"
      new: "{{ new }}"
      peers: "{{ cluster.control_planes | reject('in', leaving) | list }}"
      print_only: "{{ not update_inventory }}"
    irreversible: true # It must go on matching the cluster.

  - id: prove_write
    name: Prove a write through the new API server
    kube.write_test: {via: "{{ new }}"}
