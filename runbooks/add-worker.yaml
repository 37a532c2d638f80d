version: 1
name: add-worker
description: Add a blank host to a kubeadm or Kubespray cluster as a worker.

params:
  new: {type: host, explicit: true, description: "The blank host to add. It must be in the inventory, in any group"}
  accept_differences: {type: bool, explicit: true, default: false,
                       description: Continue even if the new node will be missing something that its peers have}
  ignore_checks: {type: string, explicit: true, default: null,
                  description: "kubeadm preflight checks to skip in the join, separated by commas"}
  update_inventory: {type: bool, default: true,
                     description: "Write the change to the inventory file. If false, only print the change"}

done_when:
  - name: The host is already a Ready worker
    assert: {that: "new in cluster.workers and new in cluster.working_nodes and cluster.hosts[new].ready == true"}

preconditions:
  - {name: The version and layout are supported, kubeadm.supported: {}}
  - {name: etcd has no split brain, etcd.one_cluster: {}}
  - {name: The API accepts writes, kube.writable: {}}
  - {name: The control plane is consistent, control_plane.health: {}}
  - name: The new host is ready to join
    kubeadm.can_join: {host: "{{ new }}", as_worker: true, accept_differences: "{{ accept_differences }}"}

invariants:
  - kube.api_ready: {}

steps:
  - id: ports
    name: Verify that the API servers can connect to {{ new }}
    hosts: "{{ new }}"
    kubeadm.test_ports: {}

  - id: join
    name: Join {{ new }} as a worker
    hosts: "{{ new }}"
    kubeadm.join_worker: {ignore_checks: "{{ ignore_checks }}"}

  - id: inventory
    name: Add the new worker to the inventory's groups
    inventory.replace:
      new: "{{ new }}"
      peers: "{{ cluster.workers }}"
      as_worker: true
      print_only: "{{ not update_inventory }}"
    irreversible: true # The inventory must keep matching the cluster.

  - id: allow_lists
    name: Add the new worker to the kubelets' allow-lists
    hosts: "{{ cluster.working_nodes }}"
    allow_empty: true
    allow_unreachable: true
    kubelet.allow: {nodes: ["{{ new }}"]}
    irreversible: true # The allow-lists must keep matching the cluster.

  - id: prove
    name: Verify that the new worker is Ready
    kube.nodes_ready: {hosts: ["{{ new }}"]}

  - id: prove_kubelet
    name: Verify that the new kubelet has its peers' settings
    hosts: "{{ new }}"
    kubelet.matches_peers: {accept: "{{ accept_differences }}"}
