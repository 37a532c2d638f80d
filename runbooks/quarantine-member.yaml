version: 1
name: quarantine-member
description: >-
  Stop former members that came back after a restore, or that run an empty etcd, and set their data aside.
  They end blank, ready for add-control-plane.

params:
  host: {type: hosts, by_name: true, explicit: true, description: The hosts to put out}
  keep: {type: host, explicit: true, default: null,
         description: "A host of the cluster that stays, if no restore has chosen between two"}
  update_inventory: {type: bool, default: true,
    description: "On Kubespray, put the hosts that are out last in the inventory; false only prints that"}

vars:
  outcasts: "{{ steps.check.outcasts }}"

preconditions:
  - {name: The release and layout are supported, kubeadm.supported: {}}

steps:
  - id: check
    name: Check that the cluster does not need them
    etcd.outcasts: {hosts: "{{ host }}", keep: "{{ keep }}"}

  - id: stop
    name: Stop their control planes
    hosts: "{{ outcasts }}"
    allow_empty: true
    control_plane.stop: {permanent: true}

  - id: remove_member
    name: Remove those that the cluster still lists
    for_each: steps.check.listed
    etcd.member_remove: {host: "{{ item }}"}

  - id: reset
    name: Set their data and PKI aside, and reset them
    hosts: "{{ outcasts }}"
    allow_empty: true
    kubeadm.reset: {}

  - id: inventory
    name: Keep the inventory safe for Kubespray
    kubespray.put_last: {hosts: "{{ outcasts }}", print_only: "{{ not update_inventory }}"}

  - id: mirror_pods
    name: Forget their static pods
    when: steps.reset.changed
    kube.drop_mirror_pods: {nodes: "{{ outcasts }}"}

  - id: prove
    name: Prove that the cluster has quorum
    etcd.quorum: {}
    timeout: 30s

  - id: credentials
    name: Delete their keys and kubeconfigs
    hosts: "{{ outcasts }}"
    allow_empty: true
    kubeadm.remove_credentials: {}

  - id: fence
    name: Take them out of the fence that the restore has left
    hosts: "{{ cluster.fencing | reject('in', host) | list }}"
    allow_empty: true
    etcd.fence: {allow: "{{ host }}"}
