version: 1
name: repoint-clients
description: Remove old API addresses from the cluster's ConfigMaps, the nodes' kubeconfigs and the server lists.

params:
  to: {type: string, description: The new API endpoint}
  from: {type: data, description: The names and addresses that the new endpoint replaces}
  nodes: {type: data, description: The hosts whose kubeconfigs are repointed}
  list_hosts: {type: data, description: "The hosts whose server lists, such as --etcd-servers, are updated"}
  drop: {type: data, default: null,
         description: "The addresses to remove from the server lists. By default, all of `from`"}
  api_servers: {type: data, default: null, description: The API servers to add to the server lists}
  members: {type: data, default: null, description: The etcd members to add to the server lists}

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
    name: Update --etcd-servers and the workers' API proxies
    hosts: "{{ list_hosts }}"
    serial: 1
    allow_empty: true
    allow_unreachable: true
    control_plane.server_lists:
      drop: "{{ from if drop is none else drop }}"
      api_servers: "{{ api_servers }}"
      members: "{{ members }}"

# The caller restarts kube-proxy, because the right moment differs between runbooks.
outputs:
  repoint_cluster: "{{ steps.repoint_cluster }}"
