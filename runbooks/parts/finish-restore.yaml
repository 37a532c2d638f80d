version: 1
name: finish-restore
description: Re-add the remaining hosts to an etcd cluster that was restored as a single member.

params:
  choice: {type: data, description: The outputs of restore.choose}
  has_swapped: {type: bool, description: Whether this run has put the restored data in place}
  update_inventory: {type: bool, description: "Write the change to the inventory file. If false, only print the change"}
  services: {type: data, default: {}, description: "The names of new members that run as a service, by host"}

steps:
  - when: has_swapped
    block:
      - id: repoint_cluster
        name: Repoint cluster-info, kubeadm-config and kube-proxy
        kubeadm.repoint_cluster: {to: "{{ choice.endpoint }}", from: "{{ choice.stale }}", restored: true,
                                  members: "{{ services }}"}
        irreversible: true # The old endpoint is gone.

      - id: mirror_pods
        name: Delete the lost hosts' mirror pods
        when: choice.left_out | length > 0
        kube.drop_mirror_pods: {nodes: "{{ choice.left_out }}"}

  - id: regrow
    name: Re-add the other etcd members, one at a time
    hosts: "{{ choice.others }}"
    allow_empty: true
    serial: 1
    restore.rejoin: {seed: "{{ choice.seed }}"}

  - id: start_others
    name: Start the control plane on the other nodes
    hosts: "{{ choice.team[1:] }}"
    allow_empty: true
    control_plane.start: {}

  - id: withdraw_cas
    name: Remove the rotated CAs that the snapshot has
    when: choice.has_retired_ca and has_swapped
    ca.withdraw: {}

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
        name: List the lost hosts last in Kubespray's inventory
        when: choice.left_out | length > 0
        kubespray.put_last: {hosts: "{{ choice.left_out }}", print_only: "{{ not update_inventory }}"}
