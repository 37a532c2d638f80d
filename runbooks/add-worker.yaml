version: 1
name: add-worker
description: Add a blank host as a worker of a kubeadm or Kubespray cluster.

params:
  new: {type: host, explicit: true, description: The blank host to add}
  accept_differences: {type: bool, explicit: true, default: false,
                       description: Go ahead although the new node will lack something that its peers have}
  update_inventory: {type: bool, default: true, description: Write the change to the inventory; false only prints it}

done_when:
  - name: The host is a Ready worker
    assert: {that: "new in cluster.workers and new in cluster.working_nodes and cluster.hosts[new].ready == true"}

preconditions:
  - {name: The release and layout are supported, kubeadm.supported: {}}
  - {name: etcd has no split brain, etcd.one_cluster: {}}
  - name: The new host is ready
    kubeadm.can_join: {host: "{{ new }}", as_worker: true, accept_differences: "{{ accept_differences }}"}

invariants:
  - kube.api_ready: {}

steps:
  - id: join
    name: Join {{ new }} as a worker
    hosts: "{{ new }}"
    kubeadm.join_worker: {}

  - id: inventory
    name: Update the inventory
    inventory.replace:
      new: "{{ new }}"
      peers: "{{ cluster.workers }}"
      as_worker: true
      print_only: "{{ not update_inventory }}"
    irreversible: true # It must go on matching the cluster.

  - id: allow_lists
    name: Add it to the kubelets' allow-lists
    hosts: "{{ cluster.working_nodes }}"
    allow_empty: true
    allow_unreachable: true
    kubelet.allow: {nodes: ["{{ new }}"]}
    irreversible: true # They must go on matching the cluster.

  - id: prove
    name: Prove that it is Ready
    kube.nodes_ready: {hosts: ["{{ new }}"]}

  - id: prove_kubelet
    name: Prove that its kubelet has its peers' settings
    hosts: "{{ new }}"
    kubelet.matches_peers: {accept: "{{ accept_differences }}"}
