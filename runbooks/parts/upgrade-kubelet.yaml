version: 1
name: upgrade-kubelet
description: Drain one node, and put the staged kubelet in the place of its own.

params:
  host: {type: host}
  version: {type: string}
  patches: {type: string, default: null}
  from_folder: {type: bool}
  force: {type: bool}
  delete_emptydir_data: {type: bool}
  drain_timeout: {type: duration}

steps:
  - id: drain
    name: Drain {{ host }}
    kube.drain: {node: "{{ host }}", force: "{{ force }}", delete_emptydir_data: "{{ delete_emptydir_data }}"}
    timeout: "{{ drain_timeout }}"

  - id: kubeadm
    name: Write its kubelet's configuration
    when: host in cluster.workers
    hosts: "{{ host }}"
    upgrade.kubeadm: {version: "{{ version }}", patches: "{{ patches }}"}

  - id: install
    name: Install the programs, and restart kubelet
    hosts: "{{ host }}"
    upgrade.install: {version: "{{ version }}", from_folder: "{{ from_folder }}"}

  - id: ready
    name: Wait until it is Ready on the new release
    kube.nodes_ready: {hosts: ["{{ host }}"], kubelet: "{{ version }}"}
    timeout: 5m

  # A new kubelet may restart the static pods.
  - when: host not in cluster.workers
    block:
      - id: etcd
        name: Wait for etcd
        etcd.health: {}
        timeout: 3m

      - id: api
        name: Wait for its API server
        kube.api_ready: {host: "{{ host }}"}
        timeout: 3m

  - id: uncordon
    name: Uncordon it, unless it was cordoned before
    when: not steps.drain.was_cordoned
    kube.uncordon: {node: "{{ host }}"}
    irreversible: true # A rollback must not cordon a node that is well.
