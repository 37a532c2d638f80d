version: 1
name: repair-member
description: >-
  Rebuild an etcd member in place from its peers, when its data is damaged or lost. The node and its pods stay, and no
  spare host is needed.

params:
  host: {type: hosts, by_name: true, explicit: true,
         description: "The member's host. If several members are damaged, name all, separated by commas"}
  learner_timeout: {type: duration, default: 30m, description: How long the member may take to catch up}

vars:
  check: "{{ steps.check }}"

preconditions:
  - {name: The version and layout are supported, kubeadm.supported: {}}

invariants:
  - {name: The other members are healthy, after: check, etcd.health: {without: "{{ host }}"}}

steps:
  - id: check
    name: Check that the other members keep the quorum
    etcd.repairable: {hosts: "{{ host }}"}

  - id: kubelet
    name: Check that kubelet can restart etcd
    hosts: "{{ check.pod_hosts }}"
    allow_empty: true
    kubelet.can_start: {}

  - id: snapshot
    name: Save an etcd snapshot
    etcd.snapshot: {without: "{{ host }}"}

  - id: move_leader
    name: Move etcd leadership off the member
    etcd.move_leader: {away_from: "{{ host }}"}

  # A stacked API server uses only its own member, and may have cached that member's data.
  - id: stop_pods
    name: Stop etcd and the control-plane pods that use it
    hosts: "{{ check.pod_hosts }}"
    allow_empty: true
    control_plane.stop: {}

  - id: stop_service
    name: Stop the etcd service
    hosts: "{{ check.service_hosts }}"
    allow_empty: true
    control_plane.stop: {etcd_service_only: true}

  - id: remove_member
    name: Remove the member from etcd
    for_each: check.listed
    etcd.member_remove: {host: "{{ item }}"}

  - id: rejoin
    name: Add the member again, with a copy of the data
    hosts: "{{ host }}"
    serial: 1
    etcd.member_rejoin: {learner_timeout: "{{ learner_timeout }}"}

  - id: start
    name: Start the control-plane pods
    hosts: "{{ check.pod_hosts }}"
    allow_empty: true
    control_plane.start: {pods: "{{ check.pods }}"}

  - id: prove_etcd
    name: Verify that all etcd voters have the same data
    etcd.health: {voters: "{{ check.voters }}", equal_hashes: true}
    timeout: 1m

  - id: prove_api
    name: Verify that the host's API server is ready
    for_each: check.api_hosts
    kube.api_ready: {host: "{{ item }}"}
    timeout: 3m

  - id: prove_nodes
    name: Verify that the nodes are Ready
    kube.nodes_ready: {hosts: "{{ cluster.working_nodes }}"}
