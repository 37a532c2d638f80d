version: 1
name: upgrade-control-plane
description: Have kubeadm replace one control plane's pods.

params:
  host: {type: host}
  version: {type: string}
  patches: {type: string, default: null}
  ignore_checks: {type: string, default: null}

steps:
  - id: move_leader
    name: Move etcd's leadership away
    when: cluster.members | length > 1
    etcd.move_leader: {away_from: ["{{ host }}"]}

  - id: kubeadm
    name: Upgrade {{ host }}
    hosts: "{{ host }}"
    upgrade.kubeadm:
      version: "{{ version }}"
      first: "{{ host == cluster.leader_last[0] }}"
      patches: "{{ patches }}"
      ignore_checks: "{{ ignore_checks }}"

  - id: etcd
    name: Wait for etcd
    etcd.health: {}
    timeout: 3m

  - id: api
    name: Wait for its API server
    kube.api_ready: {host: "{{ host }}"}
    timeout: 3m
