version: 1
name: etcd-backup
description: >-
  Save a verified snapshot of etcd on this machine, with the PKI and the encryption configuration,
  and delete the oldest backups.

params:
  dir: {type: path, default: ~/etcd-backups, description: The folder that holds the backups}
  keep: {type: int, default: 14, description: "How many of this cluster's backups stay; 0 keeps all"}

preconditions:
  - {name: The release and layout are supported, kubeadm.supported: {}}
  - name: etcd has quorum
    etcd.quorum: {}

steps:
  - id: backup
    name: Back up etcd
    etcd.backup: {dir: "{{ dir }}", keep: "{{ keep }}"}
