version: 1
name: drop-old-ca
description: End a rotation, once everything trusts the new CAs.

params:
  issuer: {type: host, description: The node that has the new CAs}
  since: {type: int, description: The time from which a container that starts has the new CA}
  control_planes: {type: data}
  workers: {type: data}

steps:
  # This comes last of all certificates, because it cuts off each client that trusts only the old CA.
  - id: serve
    name: Serve the API with a certificate from the new CA
    hosts: "{{ control_planes }}"
    ca.rotate: {phase: serve, issuer: "{{ issuer }}"}
    irreversible: true

  - id: served
    name: Verify that the new certificates are being served
    hosts: "{{ control_planes }}"
    certificates.served: {}

  - id: workers
    name: Drop the old CA on the workers
    hosts: "{{ workers }}"
    serial: 10%
    allow_empty: true
    allow_unreachable: true
    ca.rotate: {phase: drop, issuer: "{{ issuer }}"}
    irreversible: true

  - id: control_planes
    name: Drop the old CAs and key on the control plane
    hosts: "{{ control_planes }}"
    serial: 1
    ca.rotate: {phase: drop, issuer: "{{ issuer }}"}
    irreversible: true

  - id: withdraw
    name: Remove the old CAs and tokens from the API's objects
    ca.withdraw: {}

  - id: left
    name: List what is left for you to do
    ca.dependents: {issuer: "{{ issuer }}", since: "{{ since }}", as_follow_ups: true}

  - id: finish
    name: Remove the rotation's own files
    hosts: "{{ issuer }}"
    ca.rotate: {phase: finish, issuer: "{{ issuer }}"}
    irreversible: true

  - id: prove_leaders
    name: Verify that controller-manager and scheduler work
    kube.leaders_renew: {}

  - id: prove_nodes
    name: Verify that the nodes are Ready
    kube.nodes_ready: {hosts: "{{ cluster.working_nodes }}"}
