version: 1
name: reboot-host
description: Drain one host, reboot it, and wait until it is healthy again.

params:
  host: {type: host}
  command: {type: string, default: null}
  gate: {type: string, default: null}
  gate_host: {type: host}
  force: {type: bool}
  delete_emptydir_data: {type: bool}
  drain_timeout: {type: duration}
  timeout: {type: duration}

vars:
  is_node: "{{ host in cluster.nodes }}"

steps:
  - id: drain
    name: Drain {{ host }}
    when: is_node
    kube.drain: {node: "{{ host }}", force: "{{ force }}", delete_emptydir_data: "{{ delete_emptydir_data }}"}
    timeout: "{{ drain_timeout }}"

  - id: command
    name: Run your command before the reboot
    when: command is not none
    hosts: "{{ host }}"
    run: "{{ command | raw }}"
    become: true
    irreversible: true

  - id: move_leader
    name: Move etcd leadership off {{ host }}
    when: host in cluster.leader_last and cluster.members | length > 1
    etcd.move_leader: {away_from: ["{{ host }}"]}

  - id: reboot
    name: Reboot {{ host }}
    hosts: "{{ host }}"
    host.reboot: {}
    timeout: "{{ timeout }}"

  - id: etcd
    name: Wait until etcd is healthy
    when: host in cluster.leader_last
    etcd.health: {}
    timeout: "{{ timeout }}"

  - id: api
    name: Wait for the API server on {{ host }}
    when: host in cluster.control_planes
    kube.api_ready: {host: "{{ host }}"}
    timeout: "{{ timeout }}"

  - id: ready
    name: Wait until {{ host }} is Ready after the reboot
    when: is_node
    kube.nodes_ready: {hosts: ["{{ host }}"], boot_id: "{{ steps.reboot.boot_id }}"}
    timeout: "{{ timeout }}"

  - id: uncordon
    name: Uncordon {{ host }} unless it was cordoned before
    when: is_node and not steps.drain.was_cordoned
    kube.uncordon: {node: "{{ host }}"}
    irreversible: true # A rollback must not cordon a healthy node.

  - id: gate
    name: Wait until your gate command succeeds
    when: gate is not none
    hosts: "{{ gate_host }}"
    run: "{{ gate | raw }}"
    env: {NODE: "{{ host }}"}
    read_only: true
    until: rc == 0
    timeout: "{{ timeout }}"
