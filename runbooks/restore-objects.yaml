version: 1
name: restore-objects
description: >-
  Bring a namespace, or single objects, back from a backup into the running cluster. Everything else stays as it is, and
  no control-plane component restarts.

params:
  snapshot: {type: path, explicit: true,
             description: "One backup from etcd-backup, or a snapshot file, on this machine or in S3"}
  identity: {type: path, default: null, description: "The file of the age or SSH private key that decrypts the backup"}
  namespace: {type: string, explicit: true, default: null,
              description: "The namespace to restore. With `objects`, it is theirs, and `default` unless given"}
  objects: {type: string, explicit: true, default: null,
            description: "Only these objects, as in `deployment/web,secret/db`"}
  overwrite: {type: bool, explicit: true, default: false,
              description: Also change the objects that exist and differ from the backup}
  host: {type: host, explicit: true, default: null,
         description: "The control-plane node to read the backup on. By default, the first that has room"}
  etcdutl: {type: path, default: null,
            description: "An `etcdutl` on this machine, of the members' minor version. It is uploaded only if the host
                          has no tool that can restore"}

preconditions:
  - {name: The version and layout are supported, kubeadm.supported: {}}
  - {name: etcd has no split brain, etcd.one_cluster: {}}
  - {name: The API is ready, kube.api_ready: {}}

steps:
  - id: restore
    name: Restore the objects
    backup.restore_objects:
      snapshot: "{{ snapshot }}"
      identity: "{{ identity }}"
      namespace: "{{ namespace }}"
      objects: "{{ objects }}"
      overwrite: "{{ overwrite }}"
      host: "{{ host }}"
      etcdutl: "{{ etcdutl }}"
