version: 1
name: upgrade-kubelet
description: Drain one node, and replace its kubelet with the staged version.

params:
  host: {type: host}
  version: {type: string}
  patches: {type: string, default: null}
  ignore_checks: {type: string, default: null}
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
    name: Upgrade the kubelet configuration with kubeadm
    when: host in cluster.workers
    hosts: "{{ host }}"
    upgrade.kubeadm: {version: "{{ version }}", patches: "{{ patches }}", ignore_checks: "{{ ignore_checks }}"}

  - id: install
    name: Install the new binaries and restart kubelet
    hosts: "{{ host }}"
    upgrade.install: {version: "{{ version }}", from_folder: "{{ from_folder }}"}

  - id: ready
    name: Wait until {{ host }} is Ready on the new version
    kube.nodes_ready: {hosts: ["{{ host }}"], kubelet: "{{ version }}"}
    timeout: 5m

  # A new kubelet may restart the static pods.
  - when: host not in cluster.workers
    block:
      - id: etcd
        name: Wait until etcd is healthy
        etcd.health: {}
        timeout: 3m

      - id: api
        name: Wait for the API server on {{ host }}
        kube.api_ready: {host: "{{ host }}"}
        timeout: 3m

  - id: uncordon
    name: Uncordon {{ host }} unless it was cordoned before
    when: not steps.drain.was_cordoned
    kube.uncordon: {node: "{{ host }}"}
    irreversible: true # A rollback must not cordon a healthy node.
