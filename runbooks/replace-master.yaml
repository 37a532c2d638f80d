version: 1
name: replace-master
description: >-
  Replace control-plane nodes of a kubeadm or Kubespray cluster, including the first one. An old node may be alive or
  dead. If a host was rebuilt in place, give it as both old and new.

params:
  old: {type: hosts, by_name: true, explicit: true,
        description: "The control-plane nodes to replace, separated by commas"}
  new: {type: hosts, by_name: true, explicit: true,
        description: "One blank host for each host in `old`, in the same order. They may be in any inventory group"}
  fenced: {type: hosts, by_name: true, explicit: true, default: [],
           description: "Old hosts that you confirm are off and will stay off. Needed for an unreachable node that had
                         StatefulSet pods, PVCs or attached volumes"}
  endpoint: {type: string, default: null,
             description: "The API endpoint to use afterwards, as `HOST[:PORT]`. By default, the current one if it works
                           without the old node, otherwise a remaining control-plane node"}
  join: {type: enum, values: [kubeadm, kubespray], default: kubeadm,
         description: "The tool that joins the new host. With `kubespray`, the run pauses for you to run cluster.yml"}
  accept_differences: {type: bool, explicit: true, default: false,
                       description: Continue even if the new node will be missing something that its peers have}
  accept_stale_references: {type: bool, explicit: true, default: false,
                            description: Continue even if a workload or ConfigMap still uses the old API endpoint}
  ignore_checks: {type: string, explicit: true, default: null,
                  description: "kubeadm preflight checks to skip in the join, separated by commas"}
  learner_timeout: {type: duration, default: 30m, description: How long the new etcd member may take to catch up}
  update_inventory: {type: bool, default: true,
                     description: "Write the change to the inventory file. If false, only print the change"}
  force: {type: bool, explicit: true, default: false,
          description: "Also evict pods that no controller would recreate, as `kubectl drain --force` does"}
  delete_emptydir_data: {type: bool, explicit: true, default: false,
                         description: "Also evict pods that have emptyDir volumes, whose data is lost"}
  drain_timeout: {type: duration, default: 2m, description: How long to wait for a node's pods to be evicted}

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
  - name: The node is already replaced
    kubeadm.replaced: {old: "{{ old }}", new: "{{ new }}"}

preconditions:
  - name: The version and layout are supported
    kubeadm.supported: {}
  - name: etcd has no split brain
    etcd.one_cluster: {leaving: "{{ old }}"}
  - name: The API accepts writes
    kube.writable: {}
  - name: The control plane is consistent
    control_plane.health: {without: "{{ old }}"}
  - name: Each old node has a replacement
    assert:
      that: old | length == new | length
      message: old and new list different numbers of hosts
      hint: name one new host for each old one
  - name: The inventory will be updated for Kubespray
    when: by_kubespray
    assert:
      that: update_inventory
      message: join=kubespray must update the inventory, but update_inventory is false
      hint: remove -e update_inventory=false
  - name: etcd has a stable leader, and keeps its quorum
    etcd.health: {replacing: "{{ old }}"}
  - name: The old node is reachable, or confirmed dead
    hosts: "{{ old }}"
    kubeadm.can_leave: {fenced: "{{ fenced }}"}
  - name: The old node can be drained
    hosts: "{{ old }}"
    when: cluster.hosts[inventory_hostname].joined and inventory_hostname in cluster.nodes
    kube.drainable: {force: "{{ force }}", delete_emptydir_data: "{{ delete_emptydir_data }}"}
  - name: The new host is ready to join
    hosts: "{{ new }}"
    kubeadm.can_join:
      replacing: "{{ old }}"
      by: "{{ new }}"
      endpoint: "{{ endpoint }}"
      by_kubespray: "{{ by_kubespray }}"
      accept_differences: "{{ accept_differences }}"

invariants:
  - etcd.quorum: {}
  - kube.api_ready: {}

steps:
  - id: choose
    name: Choose the order, the roles and the API endpoint
    use: parts/choose-replacement
    with: {old: "{{ old }}", new: "{{ new }}", by_kubespray: "{{ by_kubespray }}", endpoint: "{{ endpoint }}",
           accept_differences: "{{ accept_differences }}", accept_stale_references: "{{ accept_stale_references }}"}

  - id: snapshot
    name: Save an etcd snapshot
    etcd.snapshot: {without: "{{ old }}"}

  - id: prepare
    name: Prepare the new host
    use: parts/prepare-control-planes
    with: {new: "{{ new }}", leaving: "{{ old }}", places: "{{ places }}", by_kubespray: "{{ by_kubespray }}"}

  - id: add_first
    name: Join the new node before removing the old one
    when: choice.adds_first
    use: parts/add-before-removing
    with: {choice: "{{ choice }}", update_inventory: "{{ update_inventory }}", ignore_checks: "{{ ignore_checks }}",
           learner_timeout: "{{ learner_timeout }}"}

  - id: clients
    name: Point all clients away from the old node
    use: parts/repoint-clients
    with: {to: "{{ choice.endpoint }}", from: "{{ choice.stale }}", nodes: "{{ nodes_to_repoint }}",
           list_hosts: "{{ places.listers if updates_lists_early else [] }}",
           api_servers: "{{ places.api_servers if choice.adds_first else [] }}",
           members: "{{ places.members if choice.adds_first else {} }}"}

  - id: preflight
    name: Run kubeadm's preflight checks for the join
    when: joins_last
    hosts: "{{ places.api_servers }}"
    allow_empty: true
    kubeadm.preflight: {replacing: "{{ old }}", ignore_checks: "{{ ignore_checks }}"}

  - id: retire
    name: Drain, remove and reset the old node
    use: parts/retire-control-planes
    with: {choice: "{{ choice }}", fenced: "{{ fenced }}", force: "{{ force }}",
           delete_emptydir_data: "{{ delete_emptydir_data }}", drain_timeout: "{{ drain_timeout }}",
           update_inventory: "{{ update_inventory }}"}

  - id: restart_proxy
    name: Restart kube-proxy to use the new endpoint
    when: steps.clients.repoint_cluster.kube_proxy
    kube.restart_pods: {namespace: kube-system, daemon_set: kube-proxy, wait_on: "{{ final_nodes }}"}

  - id: admit
    name: Join the new node
    needs: [retire]
    when: joins_last
    hosts: "{{ new }}"
    serial: 1
    use: parts/admit-control-plane
    with: {new: "{{ inventory_hostname }}", leaving: "{{ old }}", places: "{{ places }}",
           ignore_checks: "{{ ignore_checks }}", learner_timeout: "{{ learner_timeout }}"}

  - id: kubespray
    name: Have Kubespray join the new node
    when: by_kubespray
    use: parts/join-by-kubespray
    with: {choice: "{{ choice }}"}

  - id: introduce
    name: Add the new node to the server lists
    use: parts/introduce-control-planes
    with: {places: "{{ places }}", endpoint: "{{ choice.endpoint }}", gone: "{{ choice.stale }}",
           leaving: "{{ old }}", accept_differences: "{{ accept_differences }}"}

  - id: prove_etcd
    name: Verify that all etcd voters have the same data
    etcd.health: {voters: "{{ choice.final_voters }}", equal_hashes: true}
    timeout: 1m

  - id: prove_nodes
    name: Verify that the nodes are Ready
    needs: [introduce, restart_proxy]
    kube.nodes_ready: {hosts: "{{ final_nodes }}"}

  - id: credentials
    name: Delete the old node's keys and kubeconfigs
    hosts: "{{ old | reject('in', new) | list }}"
    allow_empty: true
    kubeadm.remove_credentials: {}

# Once the old node is out of etcd and the inventory, a second run must replace the new host instead.
if_abandoned: |
  {% set to_replace = new if 'retire/inventory' in finished else old %}
  If {{ new | join(', ') }} is lost, add another blank host to the inventory, and run this with its name as HOST:
    {{ apply }} -e old={{ to_replace | join(',') }} -e new=HOST
  {% if 'retire/inventory' in finished and 'retire/remove_node' not in finished %}
  {% for host in old | reject('in', new) %}
  {{ host }} is out of etcd and the inventory, but still has a Node. Power it off or run `kubeadm reset` there, then:
    kubectl delete node {{ host | lower }}
  {% endfor %}
  {% endif %}
