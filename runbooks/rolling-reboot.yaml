version: 1
name: rolling-reboot
description: >-
  Drain and reboot the hosts of a kubeadm or Kubespray cluster: control-plane nodes one at a time with the etcd leader
  last, then workers in batches. The run can execute a command on each drained node, and wait for your own check between
  nodes.

params:
  only: {type: hosts, explicit: true, default: null, description: "The hosts to reboot. By default, all of them"}
  batch: {type: int, default: 1, description: How many workers to reboot at once}
  command: {type: string, explicit: true, default: null,
            description: A shell command to run as root on each drained host before its reboot. It has no time limit}
  gate: {type: string, explicit: true, default: null,
         description: "A read-only shell command that is retried after each reboot until it exits 0. `$NODE` is the
                       rebooted host"}
  gate_host: {type: host, default: null, description: "The host that runs `gate`. By default, the rebooted host"}
  accept_downtime: {type: bool, explicit: true, default: false,
                    description: "Reboot a control-plane node even if etcd has fewer than three members, which takes the
                                  API down"}
  force: {type: bool, explicit: true, default: false,
          description: "Also evict pods that no controller would recreate, as `kubectl drain --force` does"}
  delete_emptydir_data: {type: bool, explicit: true, default: false,
                         description: "Also evict pods that have emptyDir volumes, whose data is lost"}
  drain_timeout: {type: duration, default: 5m, description: How long to wait for a node's pods to be evicted}
  timeout: {type: duration, default: 15m,
            description: "The time limit for each wait after a reboot, including the wait for `gate`"}

vars:
  nodes: "{{ cluster.nodes | select('in', only or cluster.nodes) | list }}"
  unknown_hosts: "{{ only | reject('in', cluster.leader_last + cluster.workers) | list }}"
  spares_control_planes: "{{ only is not none and only | select('in', cluster.leader_last) | list == [] }}"

preconditions:
  - {name: The version and layout are supported, kubeadm.supported: {}}
  - {name: etcd has no split brain, etcd.one_cluster: {}}
  - {name: The API accepts writes, kube.writable: {}}
  - {name: The control plane is consistent, control_plane.health: {}}
  - {name: "etcd is healthy, with a stable leader", etcd.health: {}}
  - name: No parameter is empty
    assert:
      that: "only != [] and command != '' and gate != ''"
      message: "`only`, `command` or `gate` is empty"
      hint: "give it a value, or leave it out"
  - name: The hosts belong to the cluster
    when: only is not none
    assert:
      that: unknown_hosts == []
      message: "{{ unknown_hosts | join(', ') }}: not a node or an etcd member"
      hint: remove those hosts from `only`
  - name: Every node is in the inventory
    when: only is none
    assert:
      that: "cluster.unlisted == []"
      message: "these Nodes are not in the inventory: {{ cluster.unlisted | join(', ') }}"
      hint: "add them to the inventory, or list the hosts to reboot in `only`"
  - name: etcd keeps its quorum while a member reboots
    assert:
      that: accept_downtime or cluster.members | length > 2 or spares_control_planes
      message: etcd has fewer than three members, so the API will be down while one reboots
      hint: if that is acceptable, add -e accept_downtime=true
  - name: The nodes are Ready
    kube.nodes_ready: {hosts: "{{ nodes }}"}
    timeout: 20s
  - name: The nodes can be drained
    hosts: "{{ nodes }}"
    allow_empty: true
    kube.drainable: {force: "{{ force }}", delete_emptydir_data: "{{ delete_emptydir_data }}"}

# Quorum is not enough: etcd must also survive the next member's restart.
invariants:
  - etcd.health: {}
  - kube.api_ready: {}

steps:
  - id: control_planes
    name: Reboot the control-plane nodes, the etcd leader last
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
