version: 1
name: introduce-control-planes
description: Enter hosts that have joined in every list of servers, and prove their API servers.

params:
  places: {type: data, description: What control_plane.places gave}
  endpoint: {type: string, description: The cluster's endpoint}
  gone: {type: data, default: [], description: The names and addresses of the hosts that have left}
  leaving: {type: hosts, default: [], description: The hosts that have left}
  accept_differences: {type: bool, default: false, description: Only list the settings in which a new kubelet differs}

# The first four are never undone, as they must go on matching the cluster.
steps:
  - id: lists
    name: Roll the API servers and the workers' proxies, one at a time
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
    name: List the new members in kubeadm-config
    when: places.services | length > 0
    kubeadm.repoint_cluster: {to: "{{ endpoint }}", from: "{{ gone }}", members: "{{ places.services }}"}
    irreversible: true

  - id: loopback
    name: Point the new kubeconfigs at their own host, like the others
    when: places.loopback is not none
    hosts: "{{ places.api_servers }}"
    allow_empty: true
    kubeadm.repoint_host: {to: "{{ places.loopback }}", from: ["{{ endpoint }}"]}
    irreversible: true

  - id: allow_lists
    name: Add them to the kubelets' allow-lists
    when: places.api_servers | length > 0
    hosts: "{{ (cluster.working_nodes | reject('in', leaving) | list + places.api_servers) | unique | list }}"
    allow_empty: true
    allow_unreachable: true
    kubelet.allow: {nodes: "{{ places.api_servers }}", drop: "{{ gone }}"}
    irreversible: true

  - id: prove_write
    name: Prove a write through each new API server
    for_each: places.api_servers
    kube.write_test: {via: "{{ item }}"}

  - id: prove_kubelet
    name: Prove that each new kubelet has its peers' settings
    hosts: "{{ places.api_servers }}"
    allow_empty: true
    kubelet.matches_peers: {without: "{{ places.api_servers }}", accept: "{{ accept_differences }}"}
