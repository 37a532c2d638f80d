version: 1
name: finish-restore
description: Grow a restored cluster of one member back to all the hosts that are left.

params:
  choice: {type: data, description: What restore.choose gave}
  has_swapped: {type: bool, description: Whether this run has put the restored data in place}
  update_inventory: {type: bool, description: Write the change to the inventory; false only prints it}

steps:
  - when: has_swapped
    block:
      - id: repoint_cluster
        name: Repoint cluster-info, kubeadm-config and kube-proxy
        kubeadm.repoint_cluster: {to: "{{ choice.endpoint }}", from: "{{ choice.stale }}"}
        irreversible: true # The old endpoint is gone.

      - id: mirror_pods
        name: Forget the static pods of the hosts that are gone
        kube.drop_mirror_pods: {nodes: "{{ choice.left_out }}"}

  - id: regrow
    name: Regrow etcd, one learner at a time
    hosts: "{{ choice.others }}"
    allow_empty: true
    serial: 1
    restore.rejoin: {seed: "{{ choice.seed }}"}

  - id: start_others
    name: Start the other control planes
    hosts: "{{ choice.team[1:] }}"
    allow_empty: true
    control_plane.start: {}

  - when: has_swapped
    block:
      - id: restart_proxy
        name: Restart kube-proxy
        kube.restart_pods: {namespace: kube-system, daemon_set: kube-proxy, wait_on: "{{ choice.nodes }}"}

      - id: finish
        name: Mark the restore as complete
        hosts: "{{ choice.members }}"
        restore.finish: {}

      - id: inventory
        name: Keep the inventory safe for Kubespray
        kubespray.put_last: {hosts: "{{ choice.left_out }}", print_only: "{{ not update_inventory }}"}
