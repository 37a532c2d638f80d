version: 1
name: repair-node
description: >-
  Give a kubelet working credentials again, when its client certificate or kubeconfig is missing, expired or wrong. Only
  that kubelet restarts. It works with the API down.

params:
  node: {type: hosts, by_name: true, explicit: true, description: "The node's host, or several separated by commas"}

preconditions:
  - {name: The version and layout are supported, kubeadm.supported: {}}
  - {name: etcd has no split brain, etcd.one_cluster: {}}

steps:
  - id: check
    name: Check that the host is a node of this cluster
    kubelet.repairable: {hosts: "{{ node }}"}

  - id: issue
    name: Issue a client certificate, and restart kubelet
    hosts: "{{ node }}"
    certificates.kubelet: {issuer: "{{ steps.check.issuer }}"}

  - id: prove
    name: Verify that the node is Ready
    when: cluster.version is not none
    kube.nodes_ready: {hosts: "{{ node }}"}
