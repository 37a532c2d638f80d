version: 1
name: etcd-defrag
description: Defragment etcd to free disk space, one member at a time with the leader last, and clear a NOSPACE alarm.

preconditions:
  - {name: The version and layout are supported, kubeadm.supported: {}}
  - {name: etcd has no split brain, etcd.one_cluster: {}}
  - name: etcd is healthy, with a stable leader
    etcd.health: {allow_no_space: true}

invariants:
  - etcd.quorum: {}

steps:
  - id: snapshot
    name: Save an etcd snapshot
    etcd.snapshot: {}

  - id: compact
    name: Compact etcd if it has a NOSPACE alarm
    etcd.compact: {only_if_full: true}

  - id: followers
    name: Defragment the etcd followers, one at a time
    hosts: "{{ cluster.members | map(attribute='host') | reject('eq', cluster.leader) | list }}"
    allow_empty: true
    serial: 1
    etcd.defrag: {}

  - id: leader
    name: Defragment the etcd leader
    hosts: "{{ cluster.leader }}"
    etcd.defrag: {}

  - id: disarm
    name: Clear etcd's NOSPACE alarm
    etcd.disarm: {}

  - id: prove_write
    name: Verify that the API accepts a write
    kube.write_test: {}

  - id: prove_etcd
    name: Verify that all etcd voters have the same data
    etcd.health: {equal_hashes: true}
    timeout: 1m
