version: 1
name: repoint-clients
description: Take old API addresses out of the cluster's ConfigMaps, the nodes' kubeconfigs and the lists of servers.

params:
  to: {type: string, description: The endpoint from now on}
  from: {type: data, description: The names and addresses that it replaces}
  nodes: {type: data, description: The hosts whose kubeconfigs are repointed}
  list_hosts: {type: data, description: "The hosts whose lists of servers, such as --etcd-servers, are updated"}
  drop: {type: data, default: null, description: "What leaves those lists, if not all of `from`"}
  api_servers: {type: data, default: null, description: The API servers that enter those lists}
  members: {type: data, default: null, description: The etcd members that enter those lists}

steps:
  - id: repoint_cluster
    name: Repoint cluster-info, kubeadm-config and kube-proxy
    kubeadm.repoint_cluster: {to: "{{ to }}", from: "{{ from }}"}

  - id: repoint_hosts
    name: Repoint the nodes' kubeconfigs
    hosts: "{{ nodes }}"
    allow_unreachable: true
    kubeadm.repoint_host: {to: "{{ to }}", from: "{{ from }}"}

  - id: lists
    name: Update the lists of servers, one host at a time
    hosts: "{{ list_hosts }}"
    serial: 1
    allow_empty: true
    allow_unreachable: true
    control_plane.server_lists:
      drop: "{{ from if drop is none else drop }}"
      api_servers: "{{ api_servers }}"
      members: "{{ members }}"

# The caller restarts kube-proxy, at the moment that suits it.
outputs:
  repoint_cluster: "{{ steps.repoint_cluster }}"
