version: 1
name: replace-master
description: >-
  Replace a control-plane node of a kubeadm cluster with stacked etcd, the first one included.
  The old node may be alive or dead. Give the same host as old and new if it was rebuilt in place.

params:
  old: {type: host, explicit: true, description: The control plane to replace}
  new: {type: host, explicit: true, description: The blank host that takes its place}
  fenced: {type: hosts, explicit: true, default: [], description: "The old host, to declare it off; needed if it is dead and held state"}
  endpoint: {type: string, default: null, description: "The API endpoint from now on; by default the present one if it works without the old node, else a survivor"}
  update_inventory: {type: bool, default: true, description: Write the change to the inventory; false only prints it}
  force: {type: bool, explicit: true, default: false, description: Also evict pods that no controller would start again}
  delete_emptydir_data: {type: bool, explicit: true, default: false, description: Also evict pods whose emptyDir data is lost}
  drain_timeout: {type: duration, default: 2m, description: How long evictions may take}

done_when:
  - name: The node is replaced
    kubeadm.replaced: {old: "{{ old }}", new: "{{ new }}"}

preconditions:
  - name: etcd has a stable leader, and quorum without the old node
    etcd.health: {without: "{{ old }}"}
  - name: The old node is reachable, or provably dead
    kubeadm.can_leave: {host: "{{ old }}", fenced: "{{ fenced }}"}
  - name: The old node can be drained
    when: &old_is_alive cluster.hosts[old].joined and old in cluster.nodes
    kube.drainable: &drain {node: "{{ old }}", force: "{{ force }}", delete_emptydir_data: "{{ delete_emptydir_data }}"}
  - name: The new host is ready
    kubeadm.can_join: {host: "{{ new }}", replacing: "{{ old }}"}

invariants:
  - etcd.quorum: {}
  - kube.api_ready: {}

steps:
  - id: endpoint
    name: Choose an endpoint that works without {{ old }}
    kubeadm.endpoint: {without: "{{ old }}", prefer: "{{ endpoint }}"}

  - id: snapshot
    name: Back up etcd
    etcd.snapshot: {without: "{{ old }}"}

  - id: repoint_cluster
    name: Repoint cluster-info, kubeadm-config and kube-proxy
    kubeadm.repoint_cluster: &redirect {to: "{{ steps.endpoint.address }}", from: "{{ steps.endpoint.stale }}"}

  - id: repoint_hosts
    name: Repoint the nodes' kubeconfigs
    hosts: ["{{ cluster.nodes }}", "!{{ old }}"]
    allow_unreachable: true
    kubeadm.repoint_host: *redirect

  - id: preflight
    name: Rehearse the join while there is still a way back
    hosts: "{{ new }}"
    kubeadm.preflight: {replacing: "{{ old }}"}

  - id: move_leader
    name: Move etcd's leadership away from {{ old }}
    etcd.move_leader: {away_from: "{{ old }}"}

  - id: drain
    name: Drain {{ old }}
    when: *old_is_alive
    kube.drain: *drain
    timeout: "{{ drain_timeout }}"

  - id: remove_member
    name: Remove {{ old }} from etcd
    etcd.member_remove: {host: "{{ old }}"}

  - id: reset
    name: Set the data and PKI of {{ old }} aside, and reset it
    hosts: "{{ old }}"
    allow_unreachable: true
    kubeadm.reset: {}

  - id: remove_node
    name: Delete the Node of {{ old }}
    kube.remove_node: {node: "{{ old }}", fenced: "{{ fenced }}"}

  - id: restart_proxy
    name: Restart kube-proxy on the new endpoint
    when: steps.repoint_cluster.changed
    kube.restart_pods:
      namespace: kube-system
      daemon_set: kube-proxy
      wait_on: "{{ cluster.working_nodes | reject('eq', old) | list }}"

  - id: admit
    name: Admit {{ new }}
    needs: [remove_node]
    use: parts/admit-control-plane
    with: {new: "{{ new }}", old: "{{ old }}", update_inventory: "{{ update_inventory }}"}
