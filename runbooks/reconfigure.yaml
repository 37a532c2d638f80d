version: 1
name: reconfigure
description: >-
  Change the flags, mounts and certificate names of the control plane, one node at a time. If a component does not come
  up, its node is put back. Later upgrades keep the change.

params:
  patch: {type: path, explicit: true, default: null, description: A file with part of a ClusterConfiguration}
  add_san: {type: string, explicit: true, default: null,
            description: "DNS names or IP addresses to add to the API servers' certificates, separated by commas"}
  patches: {type: string, default: null, description: The directory of kubeadm's patches on each control-plane node}
  accept_lost_edits: {type: bool, explicit: true, default: false,
                      description: "Drop hand edits of the manifests that change, instead of refusing"}

vars:
  control_planes: "{{ cluster.leader_last | select('in', cluster.control_planes) | list }}"

preconditions:
  - {name: The version and layout are supported, kubeadm.supported: {}}
  - {name: etcd has no split brain, etcd.one_cluster: {}}
  - {name: The API accepts writes, kube.writable: {objects: [config_map]}}

invariants:
  - etcd.health: {}
  - kube.api_ready: {}

steps:
  - id: read
    name: Read and check the patch
    kubeadm.read_patch: {file: "{{ patch }}", add_san: "{{ add_san }}"}

  - id: nodes
    name: Reconfigure each control-plane node
    hosts: "{{ control_planes }}"
    serial: 1
    kubeadm.reconfigure:
      patch: "{{ steps.read.patch }}"
      patches: "{{ patches }}"
      accept_lost_edits: "{{ accept_lost_edits }}"

  - id: served
    name: Verify that the certificates on disk are being served
    hosts: "{{ control_planes }}"
    certificates.served: {}

  - id: prove_leaders
    name: Verify that controller-manager and scheduler work
    kube.leaders_renew: {}

  - id: prove_nodes
    name: Verify that the nodes are Ready
    kube.nodes_ready: {hosts: "{{ cluster.working_nodes }}"}

  - id: record
    name: Record the change in kubeadm-config
    kubeadm.update_config: {patch: "{{ steps.read.patch }}"}
