version: 1
name: repoint-endpoint
description: >-
  Take addresses at which no server is left out of a kubeadm or Kubespray cluster's settings, and correct the CA
  in cluster-info. It changes no membership.

params:
  from: {type: string, explicit: true, default: null, description: "An endpoint to give up, as HOST:PORT"}
  drop: {type: string, explicit: true, default: null,
         description: "An address to take out of --etcd-servers and the workers' proxies"}
  endpoint: {type: string, default: null,
             description: "The API endpoint from now on; needed to leave a load balancer or a reachable control plane"}

vars:
  given_up: "{{ [from, drop] | select | list }}"
  stale: "{{ steps.endpoint.stale + given_up }}"

preconditions:
  - {name: The release and layout are supported, kubeadm.supported: {}}
  - {name: etcd has no split brain, etcd.one_cluster: {}}

invariants:
  - etcd.quorum: {}
  - kube.api_ready: {}

steps:
  - id: endpoint
    name: Choose an endpoint that works
    kubeadm.endpoint: {without: [], prefer: "{{ endpoint }}", giving_up: "{{ given_up }}"}

  # This run takes no server away, so what it finds is no reason to stop.
  - id: dependents
    name: List the workloads and ConfigMaps that name the old endpoint
    kubeadm.dependents: {to: "{{ steps.endpoint.address }}", from: "{{ stale }}", accept: true}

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
    name: Restart kube-proxy on the new endpoint
    when: steps.clients.repoint_cluster.kube_proxy
    kube.restart_pods: {namespace: kube-system, daemon_set: kube-proxy, wait_on: "{{ cluster.working_nodes }}"}

  - id: prove
    name: Prove that the nodes are Ready
    kube.nodes_ready: {hosts: "{{ cluster.working_nodes }}"}
