version: 1
name: fix-rke-nginx-proxy
description: >-
  Fix RKE1 hosts that never register because the confd in their nginx-proxy container is built for the wrong
  architecture. Pass RKE's cluster.yml with -i.

params:
  confd: {type: path, default: null,
          description: "A static confd binary on this machine, built for the hosts' architecture. Give `confd`, `image`
                        or both"}
  image: {type: string, default: null,
          description: "Without `confd`, an image that has a working confd, pulled where it is missing. With `confd`,
                        the name of the image to build, by default the old name plus `-confd`"}
  host: {type: hosts, default: [], description: "The hosts to fix. By default, all that need the fix"}

vars:
  new_image: "{{ steps.find.image }}"
  proxy_hosts: "{{ steps.find.broken + steps.find.sound }}"

steps:
  - id: find
    name: Find the hosts whose nginx-proxy has the wrong confd
    rke.proxies: {only: "{{ host }}", confd: "{{ confd }}", image: "{{ image }}"}

  # cluster.yml sets one image name for all hosts, so the working hosts need the new name too.
  - id: image
    name: Build, pull or tag a working nginx-proxy image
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
        name: Recreate the nginx-proxy container
        rke.proxy_container: {image: "{{ new_image }}"}

      - id: prove
        name: Verify that the API answers through nginx-proxy
        rke.proxy_serves: {}

  - id: record
    name: Set the new nginx-proxy image in cluster.yml
    when: new_image is not none
    rke.record_image: {image: "{{ new_image }}", given_to: "{{ proxy_hosts }}"}
