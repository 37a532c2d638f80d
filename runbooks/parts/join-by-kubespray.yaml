version: 1
name: join-by-kubespray
description: Wait while the operator runs Kubespray's cluster.yml, and check the result.

params:
  choice: {type: data, description: What parts/choose-replacement gave}

steps:
  - id: provision
    name: Let Kubespray provision the new host
    pause: "Run this in your Kubespray checkout, to its end: {{ choice.places.command }}"

  - id: joined
    name: Check what Kubespray has made
    hosts: "{{ choice.new }}"
    kubespray.joined:
      member: "{{ inventory_hostname in choice.places.members }}"
      api_server: "{{ inventory_hostname in choice.places.api_servers }}"
      rebuilt: "{{ inventory_hostname in choice.old }}"
