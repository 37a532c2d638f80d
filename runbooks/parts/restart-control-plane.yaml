version: 1
name: restart-control-plane
description: Restart one node's control-plane pods, and verify that they serve the certificates on disk.

params:
  host: {type: host}
  in_turn: {type: bool, description: Whether the other nodes keep serving during the restart}

invariants:
  - {when: in_turn, etcd.health: {}}

steps:
  - id: move_leader
    name: Move etcd leadership off {{ host }}
    when: in_turn and cluster.members | length > 1
    etcd.move_leader: {away_from: ["{{ host }}"]}

  - id: restart
    name: Restart the control-plane pods
    hosts: "{{ host }}"
    control_plane.restart: {}

  - id: served
    name: Verify that the new certificates are being served
    hosts: "{{ host }}"
    certificates.served: {}

  - id: ready
    name: Wait for the API server on {{ host }}
    kube.api_ready: {host: "{{ host }}"}
    timeout: 3m
