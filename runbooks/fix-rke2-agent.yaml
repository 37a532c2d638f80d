version: 1
name: fix-rke2-agent
description: >-
  Find out why a machine in a Rancher custom RKE2 cluster is stuck at "Waiting for Node Ref". The run fixes a worker's
  stopped units and a stale node password. It starts nothing on a server.

params:
  host: {type: host, explicit: true, description: The machine that has not joined}
  timeout: {type: duration, default: 10m, description: How long to wait for the machine to join after the fix}

done_when:
  - name: The machine has joined
    rke2.joined: {host: "{{ host }}"}

steps:
  - id: causes
    name: Find out why the machine has not joined
    rke2.causes: {host: "{{ host }}"}

  - id: password
    name: Delete the stale node password Secret
    hosts: "{{ steps.causes.stale_passwords | list }}"
    allow_empty: true
    rke2.forget_password: {node: "{{ steps.causes.stale_passwords[inventory_hostname] }}"}

  # RKE2's units count as started only once they have joined.
  - id: units
    name: Enable and start the worker's stopped units
    hosts: "{{ steps.causes.stopped | list }}"
    allow_empty: true
    for_each: [rancher-system-agent, rke2-agent]
    when: item in steps.causes.stopped[inventory_hostname]
    systemd.unit: {name: "{{ item }}", state: started, enabled: true, no_block: true}

  # Keep the fixes even if another problem still stops the machine from joining.
  - id: joined
    name: Wait until the machine is a Ready Node
    rke2.joined: {host: "{{ host }}"}
    timeout: "{{ timeout }}"
    on_failure: stop
