version: 1
name: fix-rke-nginx-proxy
description: >-
  Fix RKE1 hosts that never register because the confd in their nginx-proxy container is of the wrong architecture.
  Give RKE's cluster.yml with -i. Tested with real Docker, nginx and kubelet,
  and with stand-ins for RKE, rke-tools and confd.

params:
  confd: {type: path, default: null, description: "A static confd for the hosts' architecture, on this machine"}
  image: {type: string, default: null,
          description: "An image with a right confd; with confd, the name for the image that is built"}
  host: {type: hosts, default: [], description: "The hosts to fix; by default all that need it"}

vars:
  new_image: "{{ steps.find.image }}"
  proxy_hosts: "{{ steps.find.broken + steps.find.sound }}"

steps:
  - id: find
    name: Follow the silent port to its cause
    rke.proxies: {only: "{{ host }}", confd: "{{ confd }}", image: "{{ image }}"}

  # cluster.yml has one name for all hosts, so those that work need the new name too.
  - id: image
    name: Give each proxy's host a working image under the new name
    when: new_image is not none
    hosts: "{{ proxy_hosts }}"
    allow_empty: true
    rke.proxy_image:
      name: "{{ new_image }}"
      confd: "{{ confd }}"
      ready_made: "{{ confd is none and image is not none }}"

  - hosts: "{{ steps.find.broken }}"
    allow_empty: true
    block:
      - id: container
        name: Make the container again
        rke.proxy_container: {image: "{{ new_image }}"}

      - id: prove
        name: Prove that the API answers through it
        rke.proxy_serves: {}

  - id: record
    name: Make the repair last
    when: new_image is not none
    rke.record_image: {image: "{{ new_image }}", given_to: "{{ proxy_hosts }}"}
