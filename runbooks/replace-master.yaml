version: 1
name: replace-master
description: >-
  Replace control-plane nodes of a kubeadm or Kubespray cluster, the first one included.
  An old node may be alive or dead. Give the same host as old and new if it was rebuilt in place.

params:
  old: {type: hosts, by_name: true, explicit: true, description: "The control plane to replace, or several"}
  new: {type: hosts, by_name: true, explicit: true, description: "The blank host that takes its place, or one for each"}
  fenced: {type: hosts, by_name: true, explicit: true, default: [],
           description: "Old hosts, to declare them off; needed for one that is dead and held state"}
  endpoint: {type: string, default: null,
             description: "The API endpoint from now on; by default the present one if it works without the old node,
                           else a survivor"}
  join: {type: enum, values: [kubeadm, kubespray], default: kubeadm,
         description: "Who joins the new host; kubespray stops for you to run cluster.yml"}
  accept_differences: {type: bool, explicit: true, default: false,
                       description: Go ahead although the new node will lack something that another has}
  accept_stale_references: {type: bool, explicit: true, default: false,
                            description: Go ahead although a workload or ConfigMap names the old endpoint}
  update_inventory: {type: bool, default: true, description: Write the change to the inventory; false only prints it}
  force: {type: bool, explicit: true, default: false, description: Also evict pods that no controller would start again}
  delete_emptydir_data: {type: bool, explicit: true, default: false,
                         description: Also evict pods whose emptyDir data is lost}
  drain_timeout: {type: duration, default: 2m, description: How long evictions may take}

vars:
  choice: "{{ steps.choose }}"
  places: "{{ choice.places }}"
  by_kubespray: "{{ join == 'kubespray' }}"
  joins_last: "{{ not by_kubespray and not choice.adds_first }}"
  # Otherwise the API servers restart only once, after the join.
  updates_lists_early: "{{ choice.adds_first or by_kubespray or old | select('in', new) | list | length > 0 }}"
  nodes_to_repoint: "{{ (cluster.nodes + (new if choice.adds_first else [])) | reject('in', old) | list }}"
  final_nodes: "{{ cluster.working_nodes | reject('in', old) | list + places.api_servers }}"

done_when:
  - name: The node is replaced
    kubeadm.replaced: {old: "{{ old }}", new: "{{ new }}"}

preconditions:
  - name: The release and layout are supported
    kubeadm.supported: {}
  - name: etcd has no split brain
    etcd.one_cluster: {leaving: "{{ old }}"}
  - name: Each old node has a successor
    assert:
      that: old | length == new | length
      message: old and new differ in length
      hint: name one new host for each old one
  - name: Kubespray will get a safe inventory
    when: by_kubespray
    assert:
      that: update_inventory
      message: join=kubespray needs the inventory changed
      hint: leave update_inventory out
  - name: etcd has a stable leader, and keeps its quorum
    etcd.health: {replacing: "{{ old }}"}
  - name: The old node is reachable, or provably dead
    hosts: "{{ old }}"
    kubeadm.can_leave: {fenced: "{{ fenced }}"}
  - name: The old node can be drained
    hosts: "{{ old }}"
    when: cluster.hosts[inventory_hostname].joined and inventory_hostname in cluster.nodes
    kube.drainable: {force: "{{ force }}", delete_emptydir_data: "{{ delete_emptydir_data }}"}
  - name: The new host is ready
    hosts: "{{ new }}"
    kubeadm.can_join:
      replacing: "{{ old }}"
      by: "{{ new }}"
      by_kubespray: "{{ by_kubespray }}"
      accept_differences: "{{ accept_differences }}"

invariants:
  - etcd.quorum: {}
  - kube.api_ready: {}

steps:
  - id: choose
    name: Choose the order, the new hosts' roles and the endpoint
    use: parts/choose-replacement
    with:
      old: "{{ old }}"
      new: "{{ new }}"
      by_kubespray: "{{ by_kubespray }}"
      endpoint: "{{ endpoint }}"
      accept_differences: "{{ accept_differences }}"
      accept_stale_references: "{{ accept_stale_references }}"

  - id: snapshot
    name: Back up etcd
    etcd.snapshot: {without: "{{ old }}"}

  - id: prepare
    name: Prepare the new host
    use: parts/prepare-control-planes
    with: {new: "{{ new }}", leaving: "{{ old }}", places: "{{ places }}", by_kubespray: "{{ by_kubespray }}"}

  - id: add_first
    name: Admit the new node first, if etcd cannot spare the old one
    when: choice.adds_first
    use: parts/add-before-removing
    with: {choice: "{{ choice }}", update_inventory: "{{ update_inventory }}"}

  - id: clients
    name: Point all clients away from the old node
    use: parts/repoint-clients
    with:
      to: "{{ choice.endpoint }}"
      from: "{{ choice.stale }}"
      nodes: "{{ nodes_to_repoint }}"
      list_hosts: "{{ places.listers if updates_lists_early else [] }}"
      api_servers: "{{ places.api_servers if choice.adds_first else [] }}"
      members: "{{ places.members if choice.adds_first else {} }}"

  - id: preflight
    name: Run the join's preflight checks while there is still a way back
    when: joins_last
    hosts: "{{ places.api_servers }}"
    allow_empty: true
    kubeadm.preflight: {replacing: "{{ old }}"}

  - id: retire
    name: Drain the old node, remove it from etcd and the inventory, and reset it
    use: parts/retire-control-planes
    with:
      choice: "{{ choice }}"
      fenced: "{{ fenced }}"
      force: "{{ force }}"
      delete_emptydir_data: "{{ delete_emptydir_data }}"
      drain_timeout: "{{ drain_timeout }}"
      update_inventory: "{{ update_inventory }}"

  - id: restart_proxy
    name: Restart kube-proxy on the new endpoint
    when: steps.clients.repoint_cluster.kube_proxy
    kube.restart_pods: {namespace: kube-system, daemon_set: kube-proxy, wait_on: "{{ final_nodes }}"}

  - id: admit
    name: Admit the new node
    needs: [retire]
    when: joins_last
    hosts: "{{ new }}"
    serial: 1
    use: parts/admit-control-plane
    with: {new: "{{ inventory_hostname }}", leaving: "{{ old }}", places: "{{ places }}"}

  - id: kubespray
    name: Have Kubespray join the new node
    when: by_kubespray
    use: parts/join-by-kubespray
    with: {choice: "{{ choice }}"}

  - id: introduce
    name: Introduce the new node to the others
    use: parts/introduce-control-planes
    with: {places: "{{ places }}", endpoint: "{{ choice.endpoint }}", gone: "{{ choice.stale }}",
           leaving: "{{ old }}", accept_differences: "{{ accept_differences }}"}

  - id: prove_etcd
    name: Prove that all voters hold the same data
    etcd.health: {voters: "{{ choice.final_voters }}", equal_hashes: true}
    timeout: 1m

  - id: prove_nodes
    name: Prove that the nodes are Ready
    needs: [introduce, restart_proxy]
    kube.nodes_ready: {hosts: "{{ final_nodes }}"}

  - id: credentials
    name: Delete the old node's keys and kubeconfigs
    hosts: "{{ old | reject('in', new) | list }}"
    allow_empty: true
    kubeadm.remove_credentials: {}

# Once the old node is out of etcd and the inventory, it is the new host that a second run must replace.
if_abandoned: |
  {% set to_replace = new if 'retire/inventory' in finished else old %}
  If {{ new | join(', ') }} is lost, add another blank host to the inventory, and put its name in the place of HOST:
    {{ apply }} -e old={{ to_replace | join(',') }} -e new=HOST
