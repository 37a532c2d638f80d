version: 1
name: prove-recovery
description: Verify that a cluster works again after its etcd was started or restored.

params:
  choice: {type: data, description: The outputs of restore.choose}

steps:
  - id: prove_write
    name: Verify a write through each API server
    for_each: choice.control_planes
    kube.write_test: {via: "{{ item }}"}

  - id: prove_etcd
    name: Verify that all etcd voters have the same data
    when: choice.restores or not choice.left_out
    etcd.health: {voters: "{{ choice.members | length }}", equal_hashes: true}
    timeout: 1m

  - id: prove_leaders
    name: Verify that controller-manager and scheduler work
    kube.leaders_renew: {}

  - id: prove_nodes
    name: Verify that the nodes are Ready
    kube.nodes_ready: {hosts: "{{ choice.nodes }}"}
