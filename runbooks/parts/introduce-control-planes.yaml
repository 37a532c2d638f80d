version: 1
name: introduce-control-planes
description: Add newly joined hosts to every server list, and verify their API servers.

params:
  places: {type: data, description: The outputs of control_plane.places}
  endpoint: {type: string, description: The cluster's endpoint}
  gone: {type: data, default: [], description: The names and addresses of the hosts that were removed}
  leaving: {type: hosts, default: [], description: The hosts that were removed}
  accept_differences: {type: bool, default: false,
                       description: Continue even if a new kubelet's settings differ from its peers'}

# The first four steps are never undone, because what they write must keep matching the cluster.
steps:
  - id: lists
    name: Add the new node to --etcd-servers and API proxies
    hosts: "{{ places.listers }}"
    serial: 1
    allow_empty: true
    allow_unreachable: true
    control_plane.server_lists:
      drop: "{{ gone }}"
      members: "{{ places.members }}"
      api_servers: "{{ places.api_servers }}"
    irreversible: true

  - id: configuration
    name: Add the new etcd member to kubeadm-config
    when: places.services | length + places.etcd_hosts | length > 0
    kubeadm.repoint_cluster: {to: "{{ endpoint }}", from: "{{ gone }}", members: "{{ places.members }}"}
    irreversible: true

  - id: loopback
    name: Point the new node's kubeconfigs at localhost
    when: places.loopback is not none
    hosts: "{{ places.api_servers }}"
    allow_empty: true
    kubeadm.repoint_host: {to: "{{ places.loopback }}", from: ["{{ endpoint }}"]}
    irreversible: true

  - id: allow_lists
    name: Add the new node to the kubelets' allow-lists
    when: places.api_servers | length > 0
    hosts: "{{ (cluster.working_nodes | reject('in', leaving) | list + places.api_servers) | unique | list }}"
    allow_empty: true
    allow_unreachable: true
    kubelet.allow: {nodes: "{{ places.api_servers }}", drop: "{{ gone }}"}
    irreversible: true

  - id: prove_write
    name: Verify a write through each new API server
    for_each: places.api_servers
    kube.write_test: {via: "{{ item }}"}

  - id: keepalived
    name: Start keepalived on the new node
    hosts: "{{ places.keepalived }}"
    allow_empty: true
    control_plane.keepalived: {endpoint: "{{ endpoint }}"}

  - id: prove_kubelet
    name: Verify that the new kubelet has its peers' settings
    hosts: "{{ places.api_servers }}"
    allow_empty: true
    kubelet.matches_peers: {without: "{{ places.api_servers }}", accept: "{{ accept_differences }}"}
