version: 1
name: rolling-reboot
description: >-
  Drain and reboot the hosts of a kubeadm or Kubespray cluster: control planes one at a time with the etcd leader
  last, then workers in batches. It can run a command on each drained node, and wait for a check of yours
  between nodes.

params:
  only: {type: hosts, explicit: true, default: null, description: "The hosts to reboot; all by default"}
  batch: {type: int, default: 1, description: How many workers go at once}
  command: {type: string, explicit: true, default: null,
            description: "A shell command to run as root on each host before its reboot"}
  gate: {type: string, explicit: true, default: null,
         description: "A read-only shell command that must exit 0 after each host, which is in $NODE"}
  gate_host: {type: host, default: null, description: "Where the gate runs; by default on the host that was rebooted"}
  accept_downtime: {type: bool, explicit: true, default: false,
                    description: Go ahead although etcd has too few members to spare one}
  force: {type: bool, explicit: true, default: false, description: Also evict pods that no controller would start again}
  delete_emptydir_data: {type: bool, explicit: true, default: false,
                         description: Also evict pods whose emptyDir data is lost}
  drain_timeout: {type: duration, default: 5m, description: How long a node's evictions may take}
  timeout: {type: duration, default: 15m, description: "How long a host may take to come back, and the gate to open"}

vars:
  nodes: "{{ cluster.nodes | select('in', only or cluster.nodes) | list }}"
  unknown_hosts: "{{ only | reject('in', cluster.leader_last + cluster.workers) | list }}"
  spares_control_planes: "{{ only is not none and only | select('in', cluster.leader_last) | list == [] }}"

preconditions:
  - {name: The release and layout are supported, kubeadm.supported: {}}
  - {name: etcd has no split brain, etcd.one_cluster: {}}
  - {name: "etcd is healthy, with a stable leader", etcd.health: {}}
  - name: No parameter is empty
    assert:
      that: "only != [] and command != '' and gate != ''"
      message: "`only`, `command` or `gate` is empty"
      hint: "give it a value, or leave it out"
  - name: The hosts are the cluster's
    when: only is not none
    assert:
      that: unknown_hosts == []
      message: "{{ unknown_hosts | join(', ') }}: not a node or an etcd member"
      hint: leave that out of `only`
  - name: Every node is in the inventory
    when: only is none
    assert:
      that: "cluster.unlisted == []"
      message: "the inventory lacks {{ cluster.unlisted | join(', ') }}"
      hint: "add them, or name the hosts with `only`"
  - name: etcd can spare a member
    assert:
      that: accept_downtime or cluster.members | length > 2 or spares_control_planes
      message: with fewer than three members, the API is down while one reboots
      hint: if that is acceptable, add -e accept_downtime=true
  - name: The nodes are Ready
    kube.nodes_ready: {hosts: "{{ nodes }}"}
    timeout: 20s
  - name: The nodes can be drained
    hosts: "{{ nodes }}"
    allow_empty: true
    kube.drainable: {force: "{{ force }}", delete_emptydir_data: "{{ delete_emptydir_data }}"}

# Quorum is not enough: the next restart must be able to spare a member.
invariants:
  - etcd.health: {}
  - kube.api_ready: {}

steps:
  - id: control_planes
    name: Reboot the control planes one at a time, the etcd leader last
    hosts: "{{ cluster.leader_last | select('in', only or cluster.leader_last) | list }}"
    serial: 1
    allow_empty: true
    use: parts/reboot-host
    with:
      host: "{{ inventory_hostname }}"
      command: "{{ command }}"
      gate: "{{ gate }}"
      gate_host: "{{ gate_host or inventory_hostname }}"
      force: "{{ force }}"
      delete_emptydir_data: "{{ delete_emptydir_data }}"
      drain_timeout: "{{ drain_timeout }}"
      timeout: "{{ timeout }}"

  - id: workers
    name: Reboot the workers, {{ batch }} at a time
    hosts: "{{ cluster.workers | select('in', only or cluster.workers) | list }}"
    serial: "{{ batch }}"
    allow_empty: true
    use: parts/reboot-host
    with:
      host: "{{ inventory_hostname }}"
      command: "{{ command }}"
      gate: "{{ gate }}"
      gate_host: "{{ gate_host or inventory_hostname }}"
      force: "{{ force }}"
      delete_emptydir_data: "{{ delete_emptydir_data }}"
      drain_timeout: "{{ drain_timeout }}"
      timeout: "{{ timeout }}"
