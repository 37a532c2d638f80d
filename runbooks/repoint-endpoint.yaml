version: 1
name: repoint-endpoint
description: >-
  Move a kubeadm or Kubespray cluster to another API endpoint, such as a load balancer, or away from a dead server's
  address. It also fixes the CA in cluster-info. No node or etcd member is added or removed.

params:
  from: {type: string, explicit: true, default: null,
         description: "The dead API endpoint to stop using, as `HOST:PORT`"}
  drop: {type: string, explicit: true, default: null,
         description: "An address or `HOST:PORT` to remove from `--etcd-servers` and the workers' API proxies. It also
                       stops being used as an endpoint"}
  endpoint: {type: string, default: null,
             description: "The API endpoint to use afterwards, as `HOST[:PORT]`. It must answer, and is added to the API
                           servers' certificates if they lack it. By default, the current one if it works, otherwise
                           another control-plane node. Needed to move away from a load balancer or a reachable
                           control-plane node"}

vars:
  given_up: "{{ [from, drop] | select | list }}"
  stale: "{{ steps.endpoint.stale + given_up }}"

preconditions:
  - {name: The version and layout are supported, kubeadm.supported: {}}
  - {name: etcd has no split brain, etcd.one_cluster: {}}
  - {name: The API accepts writes, kube.writable: {objects: [config_map]}}

invariants:
  - etcd.quorum: {}
  - kube.api_ready: {}

steps:
  - id: endpoint
    name: Choose an API endpoint that works
    kubeadm.endpoint: {without: [], prefer: "{{ endpoint }}", giving_up: "{{ given_up }}", adding_name: true}

  # This run removes no server, so stale references are only listed.
  - id: dependents
    name: List workloads and ConfigMaps using the old endpoint
    kubeadm.dependents: {to: "{{ steps.endpoint.address }}", from: "{{ stale }}", accept: true}

  - when: steps.endpoint.name_patch is not none
    hosts: "{{ cluster.control_planes }}"
    allow_unreachable: true
    block:
      - id: add_name
        name: Add the endpoint to the API servers' certificates
        kubeadm.reconfigure: {patch: "{{ steps.endpoint.name_patch }}"}

      - id: served
        name: Verify that the new certificates are being served
        certificates.served: {}

  - id: record_name
    name: Record the name in kubeadm-config
    when: steps.endpoint.name_patch is not none
    kubeadm.update_config: {patch: "{{ steps.endpoint.name_patch }}"}

  - id: clients
    name: Point all clients at the endpoint
    use: parts/repoint-clients
    with:
      to: "{{ steps.endpoint.address }}"
      from: "{{ stale }}"
      nodes: "{{ cluster.nodes }}"
      list_hosts: "{{ [] if drop is none else cluster.nodes }}"
      drop: "{{ drop }}"

  - id: restart_proxy
    name: Restart kube-proxy to use the new endpoint
    when: steps.clients.repoint_cluster.kube_proxy
    kube.restart_pods: {namespace: kube-system, daemon_set: kube-proxy, wait_on: "{{ cluster.working_nodes }}"}

  - id: prove
    name: Verify that the nodes are Ready
    kube.nodes_ready: {hosts: "{{ cluster.working_nodes }}"}
