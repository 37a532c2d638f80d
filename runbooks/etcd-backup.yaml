version: 1
name: etcd-backup
description: >-
  Save a verified etcd snapshot on this machine, with the PKI and the encryption configuration, and delete the oldest
  backups.

params:
  dir: {type: path, default: ~/etcd-backups,
        description: The directory for backups. Each backup is a subdirectory named after its run}
  keep: {type: int, default: 14,
         description: "How many of this cluster's backups to keep, including the new one. 0 keeps all"}

preconditions:
  - {name: The version and layout are supported, kubeadm.supported: {}}
  - name: etcd has quorum
    etcd.quorum: {}

steps:
  - id: backup
    name: Back up etcd and the PKI, and delete old backups
    etcd.backup: {dir: "{{ dir }}", keep: "{{ keep }}"}
