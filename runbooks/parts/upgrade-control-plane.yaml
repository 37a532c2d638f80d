version: 1
name: upgrade-control-plane
description: Upgrade one node's control-plane pods with kubeadm.

params:
  host: {type: host}
  version: {type: string}
  patches: {type: string, default: null}
  ignore_checks: {type: string, default: null}

steps:
  - id: move_leader
    name: Move etcd leadership off {{ host }}
    when: cluster.members | length > 1
    etcd.move_leader: {away_from: ["{{ host }}"]}

  - id: kubeadm
    name: Upgrade the control plane with kubeadm
    hosts: "{{ host }}"
    upgrade.kubeadm:
      version: "{{ version }}"
      first: "{{ host == cluster.leader_last[0] }}"
      patches: "{{ patches }}"
      ignore_checks: "{{ ignore_checks }}"

  - id: etcd
    name: Wait until etcd is healthy
    etcd.health: {}
    timeout: 3m

  - id: api
    name: Wait for the API server on {{ host }}
    kube.api_ready: {host: "{{ host }}"}
    timeout: 3m
