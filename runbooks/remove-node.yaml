version: 1
name: remove-node
description: Remove a worker or a control-plane node, alive or dead, from a kubeadm or Kubespray cluster.

params:
  node: {type: host, explicit: true, description: The inventory host to remove}
  fenced: {type: hosts, by_name: true, explicit: true, default: [],
           description: "The same host as `node`, to confirm that it is off and will stay off. Needed if it is
                         unreachable and had StatefulSet pods, PVCs or attached volumes"}
  endpoint: {type: string, default: null,
             description: "The API endpoint to use after removing a control-plane node, as `HOST[:PORT]`. By default,
                           the current one if it works without the node, otherwise a remaining control-plane node"}
  accept_stale_references: {type: bool, explicit: true, default: false,
                            description: Continue even if a workload or ConfigMap still uses the old API endpoint}
  update_inventory: {type: bool, default: true,
                     description: "Write the change to the inventory file. If false, only print the change"}
  force: {type: bool, explicit: true, default: false,
          description: "Also evict pods that no controller would recreate, as `kubectl drain --force` does"}
  delete_emptydir_data: {type: bool, explicit: true, default: false,
                         description: "Also evict pods that have emptyDir volumes, whose data is lost"}
  drain_timeout: {type: duration, default: 2m, description: How long to wait for a node's pods to be evicted}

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
  - {name: The version and layout are supported, kubeadm.supported: {}}
  - {name: etcd has no split brain, etcd.one_cluster: {leaving: ["{{ node }}"]}}
  - {name: The API accepts writes, kube.writable: {}}
  - {name: The control plane is consistent, control_plane.health: {without: ["{{ node }}"]}}
  - name: Another control-plane node and etcd member remain
    assert:
      that: cluster.control_planes != [node] and cluster.members | map(attribute='host') | list != [node]
      message: "{{ node }} is the last control-plane node or the last etcd member"
      hint: use replace-master
  - name: etcd has a stable leader, and keeps its quorum
    when: is_control_plane
    etcd.health: {replacing: ["{{ node }}"]}
  - name: The node is reachable, or confirmed dead
    kubeadm.can_leave: {host: "{{ node }}", fenced: "{{ fenced }}", may_be_worker: true}
  - name: The node can be drained
    when: is_alive
    kube.drainable: {node: "{{ node }}", force: "{{ force }}", delete_emptydir_data: "{{ delete_emptydir_data }}"}

invariants:
  - etcd.quorum: {}
  - kube.api_ready: {}

steps:
  - name: Move clients and etcd leadership off the node
    when: is_control_plane
    block:
      - id: places
        name: Find the hosts whose server lists need updating
        control_plane.places: {new: [], replacing: ["{{ node }}"]}

      - id: endpoint
        name: Choose an API endpoint that works without the node
        kubeadm.endpoint: {without: ["{{ node }}"], prefer: "{{ endpoint }}"}

      - id: dependents
        name: Check workloads and ConfigMaps for the old endpoint
        kubeadm.dependents:
          to: "{{ steps.endpoint.address }}"
          from: "{{ steps.endpoint.stale }}"
          accept: "{{ accept_stale_references }}"

      - id: snapshot
        name: Save an etcd snapshot
        etcd.snapshot: {without: ["{{ node }}"]}

      - id: ca_key
        name: Copy the key of etcd's CA to a member that stays
        hosts: "{{ steps.places.needs_ca_key if is_control_plane else [] }}"
        allow_empty: true
        etcd.copy_ca_key: {}

      - id: clients
        name: Point all clients away from the node
        use: parts/repoint-clients
        with:
          to: "{{ steps.endpoint.address }}"
          from: "{{ steps.endpoint.stale }}"
          nodes: "{{ cluster.nodes | reject('eq', node) | list }}"
          list_hosts: "{{ steps.places.listers }}"

      - id: move_leader
        name: Move etcd leadership off the node
        etcd.move_leader: {away_from: ["{{ node }}"]}

  - id: drain
    name: Drain the node
    when: is_alive
    kube.drain: {node: "{{ node }}", force: "{{ force }}", delete_emptydir_data: "{{ delete_emptydir_data }}"}
    timeout: "{{ drain_timeout }}"

  - id: remove_member
    name: Remove the node's etcd member
    when: is_control_plane
    etcd.member_remove: {host: "{{ node }}"}

  - id: inventory
    name: Remove the node from the inventory's groups
    inventory.replace:
      old: "{{ node }}"
      pins: "{{ steps.places.pins if is_control_plane else {} }}"
      print_only: "{{ not update_inventory }}"
    irreversible: true # The inventory must keep matching the cluster.

  - id: reset
    name: Back up the node's data and keys, then reset it
    hosts: "{{ node }}"
    allow_unreachable: true
    kubeadm.reset: {}

  - id: remove_node
    name: Delete the Node object and its pods
    kube.remove_node: {node: "{{ node }}", fenced: "{{ fenced }}"}

  # A skipped step has no `kube_proxy` output.
  - id: restart_proxy
    name: Restart kube-proxy to use the new endpoint
    when: is_control_plane and steps.clients.repoint_cluster.kube_proxy | default(false)
    kube.restart_pods: {namespace: kube-system, daemon_set: kube-proxy, wait_on: "{{ other_nodes }}"}

  - id: prove_etcd
    name: Verify that all etcd voters have the same data
    when: is_control_plane
    etcd.health: {equal_hashes: true}
    timeout: 1m

  - id: prove_nodes
    name: Verify that the remaining nodes are Ready
    kube.nodes_ready: {hosts: "{{ other_nodes }}"}

  - id: credentials
    name: Delete the removed node's keys and kubeconfigs
    kubeadm.remove_credentials:
      host: "{{ node }}"
      was_worker: "{{ node in cluster.workers and not cluster.hosts[node].has_control_plane_label }}"
