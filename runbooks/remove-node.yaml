version: 1
name: remove-node
description: Take a worker or a control plane out of a kubeadm or Kubespray cluster. It may be alive or dead.

params:
  node: {type: host, explicit: true, description: The host to take out}
  fenced: {type: hosts, by_name: true, explicit: true, default: [],
           description: "The same host, to declare it off; needed if it is dead and held state"}
  endpoint: {type: string, default: null,
             description: "The API endpoint from now on; by default the present one if it works without the node,
                           else a survivor"}
  accept_stale_references: {type: bool, explicit: true, default: false,
                            description: Go ahead although a workload or ConfigMap names the old endpoint}
  update_inventory: {type: bool, default: true, description: Write the change to the inventory; false only prints it}
  force: {type: bool, explicit: true, default: false, description: Also evict pods that no controller would start again}
  delete_emptydir_data: {type: bool, explicit: true, default: false,
                         description: Also evict pods whose emptyDir data is lost}
  drain_timeout: {type: duration, default: 2m, description: How long evictions may take}

vars:
  is_control_plane: "{{ node in cluster.leader_last }}"
  is_alive: "{{ cluster.hosts[node].joined and node in cluster.nodes }}"
  other_nodes: "{{ cluster.working_nodes | reject('eq', node) | list }}"

done_when:
  - name: The host is not in the cluster
    assert:
      that: >-
        cluster.version is not none
        and node not in cluster.nodes + cluster.leader_last
        and not cluster.hosts[node].joined

preconditions:
  - {name: The release and layout are supported, kubeadm.supported: {}}
  - {name: etcd has no split brain, etcd.one_cluster: {leaving: ["{{ node }}"]}}
  - name: Another control plane and another etcd member stay
    assert:
      that: cluster.control_planes != [node] and cluster.members | map(attribute='host') | list != [node]
      message: "{{ node }} is the last of its kind"
      hint: use replace-master
  - name: etcd has a stable leader, and keeps its quorum
    when: is_control_plane
    etcd.health: {replacing: ["{{ node }}"]}
  - name: The node is reachable, or provably dead
    kubeadm.can_leave: {host: "{{ node }}", fenced: "{{ fenced }}", may_be_worker: true}
  - name: The node can be drained
    when: is_alive
    kube.drainable: {node: "{{ node }}", force: "{{ force }}", delete_emptydir_data: "{{ delete_emptydir_data }}"}

invariants:
  - etcd.quorum: {}
  - kube.api_ready: {}

steps:
  - name: Make the cluster independent of a control plane
    when: is_control_plane
    block:
      - id: places
        name: Find the lists that name it
        control_plane.places: {new: [], replacing: ["{{ node }}"]}

      - id: endpoint
        name: Choose an endpoint that works without it
        kubeadm.endpoint: {without: ["{{ node }}"], prefer: "{{ endpoint }}"}

      - id: dependents
        name: Look for workloads and ConfigMaps that name the old endpoint
        kubeadm.dependents:
          to: "{{ steps.endpoint.address }}"
          from: "{{ steps.endpoint.stale }}"
          accept: "{{ accept_stale_references }}"

      - id: snapshot
        name: Back up etcd
        etcd.snapshot: {without: ["{{ node }}"]}

      - id: clients
        name: Point all clients away from it
        use: parts/repoint-clients
        with:
          to: "{{ steps.endpoint.address }}"
          from: "{{ steps.endpoint.stale }}"
          nodes: "{{ cluster.nodes | reject('eq', node) | list }}"
          list_hosts: "{{ steps.places.listers }}"

      - id: move_leader
        name: Move etcd's leadership away from it
        etcd.move_leader: {away_from: ["{{ node }}"]}

  - id: drain
    name: Drain it
    when: is_alive
    kube.drain: {node: "{{ node }}", force: "{{ force }}", delete_emptydir_data: "{{ delete_emptydir_data }}"}
    timeout: "{{ drain_timeout }}"

  - id: remove_member
    name: Remove it from etcd
    when: is_control_plane
    etcd.member_remove: {host: "{{ node }}"}

  - id: inventory
    name: Update the inventory
    inventory.replace:
      old: "{{ node }}"
      pins: "{{ steps.places.pins if is_control_plane else {} }}"
      print_only: "{{ not update_inventory }}"
    irreversible: true # It must go on matching the cluster.

  - id: reset
    name: Set its data and keys aside, and reset it
    hosts: "{{ node }}"
    allow_unreachable: true
    kubeadm.reset: {}

  - id: remove_node
    name: Delete its Node
    kube.remove_node: {node: "{{ node }}", fenced: "{{ fenced }}"}

  # A step that the operator has skipped has no `kube_proxy`.
  - id: restart_proxy
    name: Restart kube-proxy on the new endpoint
    when: is_control_plane and steps.clients.repoint_cluster.kube_proxy | default(false)
    kube.restart_pods: {namespace: kube-system, daemon_set: kube-proxy, wait_on: "{{ other_nodes }}"}

  - id: prove_etcd
    name: Prove that all voters hold the same data
    when: is_control_plane
    etcd.health: {equal_hashes: true}
    timeout: 1m

  - id: prove_nodes
    name: Prove that the other nodes are Ready
    kube.nodes_ready: {hosts: "{{ other_nodes }}"}

  - id: credentials
    name: Delete its keys and kubeconfigs
    kubeadm.remove_credentials: {host: "{{ node }}", was_worker: "{{ node in cluster.workers }}"}
