version: 1
name: restart-control-plane
description: Restart one control plane's pods, and prove that they serve the certificates in their files.

params:
  host: {type: host}
  in_turn: {type: bool, description: Whether the others go on serving meanwhile}

invariants:
  - {when: in_turn, etcd.health: {}}

steps:
  - id: move_leader
    name: Move etcd's leadership away
    when: in_turn and cluster.members | length > 1
    etcd.move_leader: {away_from: ["{{ host }}"]}

  - id: restart
    name: Restart {{ host }}'s pods
    hosts: "{{ host }}"
    control_plane.restart: {}

  - id: served
    name: Prove that its ports serve the new certificates
    hosts: "{{ host }}"
    certificates.served: {}

  - id: ready
    name: Wait for its API server
    kube.api_ready: {host: "{{ host }}"}
    timeout: 3m
