version: 1
name: admit-control-plane
description: Join a blank host with the duties that were chosen for it.

params:
  new: {type: host, description: The blank host}
  leaving: {type: hosts, default: [], description: The hosts that leave}
  places: {type: data, description: What control_plane.places gave}

steps:
  - id: member
    name: Add {{ new }} to etcd, as a service
    when: new in places.services
    hosts: "{{ new }}"
    kubespray.join_etcd: {name: "{{ places.services[new] }}", replacing: "{{ leaving }}"}

  - id: join
    name: Join {{ new }} as a control plane
    when: new in places.api_servers
    hosts: "{{ new }}"
    kubeadm.join: {replacing: "{{ leaving }}", runs_workloads: "{{ new in places.untainted }}"}
