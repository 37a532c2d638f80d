version: 1
name: rotate-ca
description: >-
  Replace the CAs of the cluster, the front proxy and etcd, and the service-account key, so that all old certificates
  and tokens stop working. It waits for you before it drops the old ones, and can be rolled back until then.

params:
  wait: {type: bool, explicit: true, default: true, description: Wait for you before the old CAs and key are dropped}
  keep_etcd_ca: {type: bool, explicit: true, default: false,
                 description: Leave etcd's CA as it is. Kubespray's etcd service and an external etcd require it}
  dir: {type: path, default: ~/etcd-backups, description: "Where the closing backup goes, as for etcd-backup"}
  encrypt_to: {type: string, default: null, description: "The public keys for that backup, as for etcd-backup"}

vars:
  control_planes: "{{ cluster.leader_last | select('in', cluster.control_planes) | list }}"
  workers: "{{ cluster.nodes | reject('in', cluster.control_planes) | list }}"
  issuer: "{{ steps.check.issuer }}"

preconditions:
  - {name: The version and layout are supported, kubeadm.supported: {}}
  - {name: etcd has no split brain, etcd.one_cluster: {}}
  - {name: The control-plane nodes share their keys, control_plane.health: {}}
  - {name: The API accepts writes, kube.writable: {}}

invariants:
  - etcd.health: {}
  - kube.api_ready: {}

if_abandoned: >-
  The cluster may trust both the old and the new CAs, so the old credentials may still work. To finish, run: {{ apply }}

steps:
  - id: check
    name: Check that the CAs can be rotated
    ca.rotatable: {hosts: "{{ control_planes }}", keep_etcd_ca: "{{ keep_etcd_ca }}"}

  - id: generate
    name: Make the new CAs and service-account key
    hosts: "{{ issuer }}"
    ca.generate: {keep_etcd_ca: "{{ keep_etcd_ca }}"}

  - id: publish
    name: Add the new CAs to the cluster's ConfigMaps
    ca.publish: {issuer: "{{ issuer }}"}

  - id: trust
    name: Let the control plane trust both old and new
    hosts: "{{ control_planes }}"
    serial: 1
    ca.rotate: {phase: trust, issuer: "{{ issuer }}"}

  - id: trust_workers
    name: Let the workers trust both old and new
    hosts: "{{ workers }}"
    serial: 10%
    allow_empty: true
    allow_unreachable: true
    ca.rotate: {phase: trust, issuer: "{{ issuer }}"}

  - id: issue
    name: Issue the control plane's certificates from the new CAs
    hosts: "{{ control_planes }}"
    serial: 1
    ca.rotate: {phase: issue, issuer: "{{ issuer }}"}

  - id: distributed
    name: Wait until each namespace has the new CA
    ca.distributed: {ca: "{{ steps.generate.new_ca }}"}

  - id: kubelets
    name: Issue the kubelets' certificates from the new CA
    hosts: "{{ cluster.nodes }}"
    serial: 10%
    allow_unreachable: true
    ca.rotate: {phase: kubelet, issuer: "{{ issuer }}"}

  - id: nodes_ready
    name: Verify that the nodes are Ready
    kube.nodes_ready: {hosts: "{{ cluster.working_nodes }}"}

  - id: restart_proxy
    name: Restart kube-proxy, so that it trusts the new CA
    kube.restart_pods: {namespace: kube-system, daemon_set: kube-proxy, wait_on: "{{ cluster.working_nodes }}"}

  - id: dependents
    name: List what still depends on the old CAs
    ca.dependents: {issuer: "{{ issuer }}", since: "{{ steps.distributed.since }}"}

  - id: wait
    name: Wait until you have dealt with that list
    when: wait
    pause: |-
      Both the old and the new credentials work now. Going on makes the old ones invalid, and cannot be undone.
      {{ steps.dependents.list }}

  - id: drop
    name: Drop the old CAs and key
    use: parts/drop-old-ca
    with: {issuer: "{{ issuer }}", since: "{{ steps.distributed.since }}", control_planes: "{{ control_planes }}",
           workers: "{{ workers }}"}

  - id: backup
    name: Back up etcd and the new PKI
    etcd.backup: {dir: "{{ dir }}", encrypt_to: "{{ encrypt_to }}"}
