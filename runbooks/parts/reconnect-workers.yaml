version: 1
name: reconnect-workers
description: Point the workers at a restored cluster, and restart their kubelets.

params:
  choice: {type: data, description: What restore.choose gave}
  staged: {type: data, description: What restore.stage gave}

steps:
  - hosts: "{{ choice.workers }}"
    allow_empty: true
    allow_unreachable: true
    block:
      - id: repoint_workers
        name: Repoint the workers' kubeconfigs
        kubeadm.repoint_host: {to: "{{ choice.endpoint }}", from: "{{ choice.stale }}"}

      - id: proxies
        name: Drop the hosts that are gone from their proxies
        control_plane.server_lists: {drop: "{{ choice.stale }}"}
        irreversible: true

      - id: restart_kubelets
        name: Restart their kubelets
        systemd.unit: {name: kubelet, state: restarted}

      - id: supersede_workers
        name: Give them the note too
        restore.supersede:
          new: "{{ staged.cluster_id }}"
          ca: "{{ choice.anchor }}"
          revision: "{{ choice.revision }}"
          old_members: "{{ choice.old_members }}"
