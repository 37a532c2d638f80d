version: 1
name: join-by-kubespray
description: Wait while you run Kubespray's cluster.yml, and check the result.

params:
  choice: {type: data, description: The outputs of parts/choose-replacement}

steps:
  - id: provision
    name: Wait for you to run Kubespray's cluster.yml
    pause: >-
      Kubespray before 2.27 restarts all etcd members at once, so expect a short API outage with it.
      Run this in your Kubespray checkout and wait for it to finish: {{ choice.places.command }}

  - id: joined
    name: Verify that Kubespray joined the new node
    hosts: "{{ choice.new }}"
    kubespray.joined:
      member: "{{ inventory_hostname in choice.places.members }}"
      api_server: "{{ inventory_hostname in choice.places.api_servers }}"
      rebuilt: "{{ inventory_hostname in choice.old }}"
