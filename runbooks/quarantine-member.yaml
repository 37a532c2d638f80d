version: 1
name: quarantine-member
description: >-
  Stop and reset former etcd members that came back after a restore, or that run an empty etcd. Their data is moved to
  /var/lib/runbook/aside, and the hosts are left blank, ready for add-control-plane.

params:
  host: {type: hosts, by_name: true, explicit: true, description: "The hosts to quarantine, separated by commas"}
  keep: {type: host, explicit: true, default: null,
         description: "A host on the side of the split brain to keep. Needed only if both sides have Kubernetes data and
                       no restore has superseded one of them"}
  update_inventory: {type: bool, default: true,
                     description: "On Kubespray, move the quarantined hosts to the end of their inventory groups. If
                                   false, only print the change"}

vars:
  outcasts: "{{ steps.check.outcasts }}"

preconditions:
  - {name: The version and layout are supported, kubeadm.supported: {}}

steps:
  - id: check
    name: Check that the cluster does not need these hosts
    etcd.outcasts: {hosts: "{{ host }}", keep: "{{ keep }}"}

  - id: stop
    name: Stop the control plane on the quarantined hosts
    hosts: "{{ outcasts }}"
    allow_empty: true
    control_plane.stop: {permanent: true}

  - id: remove_member
    name: Remove the quarantined hosts' etcd members
    for_each: steps.check.listed
    etcd.member_remove: {host: "{{ item }}"}

  - id: reset
    name: Back up etcd data and PKI, then run kubeadm reset
    hosts: "{{ outcasts }}"
    allow_empty: true
    kubeadm.reset: {}

  - id: inventory
    name: List quarantined hosts last in Kubespray's inventory
    kubespray.put_last: {hosts: "{{ outcasts }}", print_only: "{{ not update_inventory }}"}

  - id: mirror_pods
    name: Delete the quarantined hosts' mirror pods
    when: steps.reset.changed
    kube.drop_mirror_pods: {nodes: "{{ outcasts }}"}

  - id: prove
    name: Verify that etcd has quorum
    etcd.quorum: {}
    timeout: 30s

  - id: credentials
    name: Delete the quarantined hosts' keys and kubeconfigs
    hosts: "{{ outcasts }}"
    allow_empty: true
    kubeadm.remove_credentials: {}

  - id: fence
    name: Unblock the quarantined hosts in etcd's firewall
    hosts: "{{ cluster.fencing | reject('in', host) | list }}"
    allow_empty: true
    etcd.fence: {allow: "{{ host }}"}
