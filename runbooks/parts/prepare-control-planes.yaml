version: 1
name: prepare-control-planes
description: Prepare blank hosts and the cluster for a join. Every change can be undone.

params:
  new: {type: hosts, description: The blank hosts}
  leaving: {type: hosts, default: [], description: The hosts being removed}
  places: {type: data, description: The outputs of control_plane.places}
  by_kubespray: {type: bool, default: false, description: Whether Kubespray sets up the new hosts}

steps:
  - id: ports
    name: Verify that the peers can connect to the new host
    hosts: "{{ new }}"
    kubeadm.test_ports:
      member: "{{ inventory_hostname in places.members }}"
      api_server: "{{ inventory_hostname in places.api_servers }}"
      replacing: "{{ leaving }}"

  - id: setup
    name: Copy kubelet, CNI and kernel settings from a peer
    when: not by_kubespray
    hosts: "{{ places.api_servers }}"
    allow_empty: true
    kubeadm.prepare: {replacing: "{{ leaving }}"}

  - id: ca_key
    name: Copy the key of etcd's CA to a member that stays
    hosts: "{{ places.needs_ca_key }}"
    allow_empty: true
    etcd.copy_ca_key: {}

  - id: etcd_host
    name: Copy kubelet's settings from another etcd host
    hosts: "{{ places.etcd_hosts }}"
    allow_empty: true
    etcd.prepare_host: {replacing: "{{ leaving }}"}

  - id: fence
    name: Unblock the new node in etcd's firewall
    hosts: "{{ (cluster.fencing + new) | unique | list if cluster.fencing else [] }}"
    allow_empty: true
    etcd.fence: {allow: "{{ new }}"}
