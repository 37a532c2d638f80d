version: 1
name: admit-control-plane
description: Join a blank host as a control plane, enter it in the inventory, and prove the result.

params:
  new: {type: host, description: The blank host}
  old: {type: host, default: null, description: "The host that has left, if any; it may be the same"}
  update_inventory: {type: bool, description: Write the change to the inventory}

steps:
  - id: join
    name: Join {{ new }} as a control plane
    hosts: "{{ new }}"
    kubeadm.join: {replacing: "{{ old }}"}

  - id: inventory
    name: Update the inventory
    inventory.replace: {old: "{{ old }}", new: "{{ new }}", peers: "{{ cluster.control_planes }}", print_only: "{{ not update_inventory }}"}
    irreversible: true # It must go on matching the cluster.

  - id: prove_write
    name: Prove a write through the new API server
    kube.write_test: {via: "{{ new }}"}

  - id: prove_etcd
    name: Prove that all voters hold the same data
    etcd.health: {voters: "{{ cluster.control_planes | reject('eq', old) | list | length + 1 }}", equal_hashes: true}
    timeout: 1m

  - id: prove_nodes
    name: Prove that the nodes are Ready
    needs: [join]
    kube.nodes_ready: {hosts: "{{ cluster.working_nodes | reject('eq', old) | list + [new] }}"}
