version: 1
name: fix-rke2-agent
description: >-
  Tell why a machine of a Rancher custom RKE2 cluster stays at "Waiting for Node Ref", and fix a worker's stopped
  units and a stale node password. It starts nothing on a server. Tested with real units, TLS, kubelet and API server,
  and with stand-ins for Rancher, its agents and RKE2.

params:
  host: {type: host, explicit: true, description: The machine that does not join}
  timeout: {type: duration, default: 10m, description: How long it may take to join once it is fixed}

done_when:
  - name: The machine has joined
    rke2.joined: {host: "{{ host }}"}

steps:
  - id: causes
    name: Tell the known causes apart, the servers' side first
    rke2.causes: {host: "{{ host }}"}

  - id: password
    name: Forget a stale node password
    hosts: "{{ steps.causes.stale_passwords | list }}"
    allow_empty: true
    rke2.forget_password: {node: "{{ steps.causes.stale_passwords[inventory_hostname] }}"}

  # RKE2's units count as started only once they have joined.
  - id: units
    name: Start the worker's stopped units
    hosts: "{{ steps.causes.stopped | list }}"
    allow_empty: true
    for_each: [rancher-system-agent, rke2-agent]
    when: item in steps.causes.stopped[inventory_hostname]
    systemd.unit: {name: "{{ item }}", state: started, enabled: true, no_block: true}

  # What was fixed is right even if something else still holds the machine back.
  - id: joined
    name: Wait until it is a Ready Node
    rke2.joined: {host: "{{ host }}"}
    timeout: "{{ timeout }}"
    on_failure: stop
