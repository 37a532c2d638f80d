version: 1
name: prove-recovery
description: Prove that a cluster works again after its etcd was started or restored.

params:
  choice: {type: data, description: What restore.choose gave}

steps:
  - id: prove_write
    name: Prove a write through each API server
    for_each: choice.control_planes
    kube.write_test: {via: "{{ item }}"}

  - id: prove_etcd
    name: Prove that all voters hold the same data
    when: choice.restores or not choice.left_out
    etcd.health: {voters: "{{ choice.members | length }}", equal_hashes: true}
    timeout: 1m

  - id: prove_leaders
    name: Prove that the controllers work
    kube.leaders_renew: {}

  - id: prove_nodes
    name: Prove that the nodes are Ready
    kube.nodes_ready: {hosts: "{{ choice.nodes }}"}
