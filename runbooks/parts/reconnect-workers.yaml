version: 1
name: reconnect-workers
description: Point the workers at a restored cluster, and restart their kubelets.

params:
  choice: {type: data, description: The outputs of restore.choose}
  staged: {type: data, description: The outputs of restore.stage}
  api_servers: {type: data, default: [], description: The hosts to add to the workers' API proxies}

steps:
  - hosts: "{{ choice.workers }}"
    allow_empty: true
    allow_unreachable: true
    block:
      - id: repoint_workers
        name: Repoint the workers' kubeconfigs
        kubeadm.repoint_host: {to: "{{ choice.endpoint }}", from: "{{ choice.stale }}"}

      - id: proxies
        name: Update the workers' API proxies
        control_plane.server_lists: {drop: "{{ choice.stale }}", api_servers: "{{ api_servers }}"}
        irreversible: true

      - id: restart_kubelets
        name: Restart the workers' kubelets
        systemd.unit: {name: kubelet, state: restarted}

      - id: supersede_workers
        name: Record the restore on the workers
        restore.supersede:
          new: "{{ staged.cluster_id }}"
          ca: "{{ choice.anchor }}"
          revision: "{{ choice.revision }}"
          old_members: "{{ choice.old_members }}"
