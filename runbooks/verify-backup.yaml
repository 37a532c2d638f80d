version: 1
name: verify-backup
description: >-
  Prove that a backup restores. It is restored into a scratch etcd on a control-plane node, and every object is read
  through an API server of the backup's version. The cluster is not changed.

params:
  snapshot: {type: path, explicit: true,
             description: "One backup from etcd-backup, or a snapshot file, on this machine or in S3"}
  identity: {type: path, default: null, description: "The file of the age or SSH private key that decrypts the backup"}
  host: {type: host, explicit: true, default: null,
         description: "The control-plane node to read the backup on. By default, the first that has room"}
  etcdutl: {type: path, default: null,
            description: "An `etcdutl` on this machine, of the members' minor version. It is uploaded only if the host
                          has no tool that can restore"}

preconditions:
  - {name: The version and layout are supported, kubeadm.supported: {}}

steps:
  - id: verify
    name: Restore the backup beside the cluster, and read it
    backup.verify: {snapshot: "{{ snapshot }}", identity: "{{ identity }}", host: "{{ host }}",
                    etcdutl: "{{ etcdutl }}"}
