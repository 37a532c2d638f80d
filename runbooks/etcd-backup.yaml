version: 1
name: etcd-backup
description: >-
  Save a verified etcd snapshot with the PKI and the control plane's configuration, on this machine or in S3, and delete
  the oldest backups.

params:
  dir: {type: path, default: ~/etcd-backups,
        description: "The directory for backups, or `s3://BUCKET/PREFIX`. Each backup is a subdirectory named after its
                      run"}
  keep: {type: int, default: 14,
         description: "How many of this cluster's backups to keep, including the new one. 0 keeps all"}
  encrypt_to: {type: string, default: null,
               description: "age or SSH public keys, or files of them, separated by commas. S3 requires it"}

preconditions:
  - {name: The version and layout are supported, kubeadm.supported: {}}
  - name: etcd has quorum
    etcd.quorum: {}

steps:
  - id: backup
    name: Back up etcd and the PKI, and delete old backups
    etcd.backup: {dir: "{{ dir }}", keep: "{{ keep }}", encrypt_to: "{{ encrypt_to }}"}
