version: 1
name: rotate-encryption-key
description: >-
  Turn on encryption at rest, or rotate its key, and store every Secret again with the new key. The old keys stay for
  reading, so older backups can still be restored.

vars:
  control_planes: "{{ cluster.leader_last | select('in', cluster.control_planes) | list }}"
  key: "{{ steps.key.name }}"

preconditions:
  - {name: The version and layout are supported, kubeadm.supported: {}}
  - {name: etcd has no split brain, etcd.one_cluster: {}}
  - {name: The API accepts writes, kube.writable: {objects: [config_map, secret]}}

invariants:
  - etcd.health: {}
  - kube.api_ready: {}

steps:
  - id: key
    name: Check the keys that the API servers have
    encryption.next_key: {hosts: "{{ control_planes }}"}

  - id: add
    name: Let each API server read with the new key
    hosts: "{{ control_planes }}"
    serial: 1
    encryption.add_key: {name: "{{ key }}", peers: "{{ control_planes }}"}

  - id: record
    name: Record the flag in kubeadm-config
    when: steps.key.patch | length > 0
    kubeadm.update_config: {patch: "{{ steps.key.patch }}"}

  - id: use
    name: Let each API server write with the new key
    hosts: "{{ control_planes }}"
    serial: 1
    encryption.use_key: {name: "{{ key }}", peers: "{{ control_planes }}"}
    irreversible: true # From here on, etcd holds objects that only the new key opens.

  - id: rewrite
    name: Store every Secret again, and verify it in etcd
    encryption.rewrite: {name: "{{ key }}"}

  - id: compact
    name: Drop the Secrets' earlier revisions from etcd
    etcd.compact: {}

  - id: prove_leaders
    name: Verify that controller-manager and scheduler work
    kube.leaders_renew: {}

  - id: prove_nodes
    name: Verify that the nodes are Ready
    kube.nodes_ready: {hosts: "{{ cluster.working_nodes }}"}
