version: 1
name: start-restored-etcd
description: Make the stopped control planes forget the old cluster, and start etcd on the restored data.

params:
  choice: {type: data, description: The outputs of restore.choose}
  staged: {type: data, description: The outputs of restore.stage}

steps:
  - hosts: "{{ choice.team }}"
    allow_unreachable: true
    block:
      - id: supersede
        name: Record that the old etcd cluster is superseded
        restore.supersede:
          new: "{{ staged.cluster_id }}"
          ca: "{{ choice.anchor }}"
          revision: "{{ choice.revision }}"
          old_members: "{{ choice.old_members }}"

      - id: lists
        name: Remove the lost hosts from --etcd-servers
        control_plane.server_lists: {drop: "{{ choice.stale }}", stopped: true}

      - id: repoint_members
        name: Repoint the control-plane nodes' kubeconfigs
        kubeadm.repoint_host: {to: "{{ choice.endpoint }}", from: "{{ choice.stale }}"}

  - id: start_etcd
    name: Start the restored etcd
    hosts: "{{ choice.seed }}"
    restore.settle: {cluster_id: "{{ staged.cluster_id }}", gone: "{{ choice.stale }}"}
