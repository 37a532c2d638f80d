version: 1
name: change-address
description: >-
  Move a worker or a control-plane node to the address that the inventory now gives it. It works after the host has lost
  its old address, and with the API down.

params:
  node: {type: host, explicit: true, description: The node's host. It must already have its new address}

vars:
  move: "{{ steps.find }}"
  reachable: "{{ cluster.nodes | reject('in', cluster.unreachable) | list }}"
  expected: "{{ reachable if cluster.version is none else cluster.working_nodes | union([node]) }}"

preconditions:
  - {name: The version and layout are supported, kubeadm.supported: {}}
  - {name: etcd has no split brain, etcd.one_cluster: {}}

steps:
  - id: find
    name: Find the old and the new address
    address.find: {host: "{{ node }}"}

  - when: move.old is not none
    block:
      - id: healthy
        name: Check that etcd can spare the member while it restarts
        when: move.member_works
        etcd.health: {}

      - id: change
        name: Change the node's files and certificates, and restart it
        hosts: "{{ node }}"
        address.change: {old: "{{ move.old }}", new: "{{ move.new }}"}

      - id: member
        name: Change the etcd member's peer URL
        when: move.member is not none
        etcd.member_update: {host: "{{ node }}"}

      - id: api
        name: Wait for the node's API server
        when: move.is_control_plane
        kube.api_ready: {host: "{{ node }}"}
        timeout: 3m

      - id: clients
        name: Point all clients at the new address
        when: move.endpoint is not none
        use: parts/repoint-clients
        with:
          to: "{{ move.endpoint }}"
          from: ["{{ move.old }}"]
          nodes: "{{ cluster.nodes }}"
          list_hosts: "{{ cluster.nodes | reject('eq', node) | list }}"
          api_servers: ["{{ node }}"]
          members: "{{ {} if move.member is none else {node: move.member} }}"

      - id: restart_proxy
        name: Restart kube-proxy to use the new endpoint
        when: [move.endpoint is not none, steps.clients.repoint_cluster.kube_proxy]
        kube.restart_pods: {namespace: kube-system, daemon_set: kube-proxy, wait_on: "{{ expected }}"}

      # A load balancer or DNS name that still has the old address fails these checks, and an undo would not help.
      - id: registered
        name: Verify that the Node has the new address
        address.registered: {host: "{{ node }}", address: "{{ move.new }}"}
        on_failure: stop

      - id: prove_nodes
        name: Verify that the nodes are Ready
        kube.nodes_ready: {hosts: "{{ expected }}"}
        on_failure: stop
