version: 1
name: admit-control-plane
description: Join a blank host in the roles that were chosen for it.

params:
  new: {type: host, description: The blank host}
  leaving: {type: hosts, default: [], description: The hosts being removed}
  places: {type: data, description: The outputs of control_plane.places}
  ignore_checks: {type: string, default: null, description: "kubeadm preflight checks to skip, separated by commas"}
  learner_timeout: {type: duration, default: 30m, description: How long the new etcd member may take to catch up}

steps:
  - id: member
    name: Start etcd as a service and add it as a member
    when: new in places.services
    hosts: "{{ new }}"
    kubespray.join_etcd:
      name: "{{ places.services[new] }}"
      replacing: "{{ leaving }}"
      learner_timeout: "{{ learner_timeout }}"

  - id: etcd_host
    name: Start etcd on {{ new }} and add it as a member
    when: new in places.etcd_hosts
    hosts: "{{ new }}"
    etcd.join_host: {replacing: "{{ leaving }}", learner_timeout: "{{ learner_timeout }}"}

  - id: join
    name: Join {{ new }} as a control-plane node
    when: new in places.api_servers
    hosts: "{{ new }}"
    kubeadm.join:
      replacing: "{{ leaving }}"
      runs_workloads: "{{ new in places.untainted }}"
      ignore_checks: "{{ ignore_checks }}"
      learner_timeout: "{{ learner_timeout }}"
