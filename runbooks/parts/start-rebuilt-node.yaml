version: 1
name: start-rebuilt-node
description: Start the first node of a rebuilt control plane, and put the new hosts in the old ones' place.

params:
  choice: {type: data, description: The outputs of rebuild.choose}
  update_inventory: {type: bool, description: "Write the change to the inventory file. If false, only print the change"}

steps:
  - id: start_api
    name: Start the API server
    hosts: "{{ choice.seed }}"
    control_plane.start: {pods: [kube-apiserver]}

  - id: api
    name: Wait for the Kubernetes API
    kube.api_ready: {host: "{{ choice.seed }}"}
    timeout: 3m

  # No webhook can be reached from a node that has no pod network yet.
  - id: writable
    name: Verify that the API accepts writes
    kube.writable: {}

  - id: nodes
    name: Replace the old control-plane Nodes with the new ones
    rebuild.nodes: {new: "{{ choice.members }}", workers: "{{ choice.workers }}"}

  - id: dependents
    name: Find what else refers to the old nodes
    kubeadm.dependents: {to: "{{ choice.endpoint }}", from: "{{ choice.stale }}", accept: true}

  - id: inventory
    name: Replace the old nodes in the inventory
    for_each: choice.inventory_changes
    inventory.replace: {old: "{{ item.old }}", new: "{{ item.new }}", peers: "{{ item.peers }}",
                        pins: "{{ choice.pins }}", print_only: "{{ not update_inventory }}"}
    irreversible: true # The inventory must keep matching the cluster.

  - id: endpoint
    name: Wait for the endpoint to lead to the new node
    when: choice.has_outside_endpoint
    rebuild.endpoint: {endpoint: "{{ choice.endpoint }}", from: "{{ choice.witnesses[0] }}", to: "{{ choice.seed }}"}
