version: 1
name: restore-etcd-quorum
description: >-
  Restore etcd's quorum, even with the Kubernetes API down. If the members are only stopped, they are started. Otherwise
  etcd is restored from the most up-to-date survivor or from a snapshot, and the other members are re-added.

params:
  fenced: {type: hosts, by_name: true, allow_members: true, explicit: true, default: [],
           description: "Every unreachable member, to confirm that it is off and will stay off. Give its host's name,
                         its member ID or its address"}
  snapshot: {type: path, explicit: true, default: null,
             description: "A snapshot file, or one backup from etcd-backup, on this machine or in S3. By default, the
                           most up-to-date surviving member is restored"}
  identity: {type: path, default: null, description: "The file of the age or SSH private key that decrypts the backup"}
  discard_live_data: {type: bool, explicit: true, default: false,
                      description: "Restore `snapshot` even if the cluster works or could be started. Newer data is
                                    discarded"}
  damaged: {type: hosts, by_name: true, explicit: true, default: [],
            description: "Reachable members whose data must not be used, such as one that will not start"}
  redo: {type: string, explicit: true, default: null,
         description: "The run ID of an unfinished restore to repeat, if its run directory is lost"}
  endpoint: {type: string, default: null,
             description: "The API endpoint to use afterwards, as `HOST[:PORT]`. By default, the current one, unless its
                           host is gone"}
  etcdutl: {type: path, default: null,
            description: "An `etcdutl` on this machine, of the members' minor version. It is uploaded only if the host
                          has no tool that can restore"}
  update_inventory: {type: bool, default: true,
                     description: "On Kubespray, move the hosts that the restore leaves out to the end of their
                                   inventory groups. If false, only print the change"}

vars:
  choice: "{{ steps.choose }}"
  has_swapped: "{{ steps.swap.changed }}"
  # After a restore, the other hosts wait until etcd has its members back.
  first_to_start: "{{ choice.team[:1] if choice.restores else choice.team }}"
  pods_but_etcd: [kube-apiserver, kube-controller-manager, kube-scheduler]

preconditions:
  - name: The version and layout are supported
    kubeadm.supported: {}

steps:
  - id: choose
    name: Decide whether to start etcd or restore it
    restore.choose: {snapshot: "{{ snapshot }}", identity: "{{ identity }}", fenced: "{{ fenced }}",
                     discard_live_data: "{{ discard_live_data }}", damaged: "{{ damaged }}", redo: "{{ redo }}",
                     endpoint: "{{ endpoint }}"}

  - name: Restore etcd as a single member
    when: choice.restores
    block:
      - id: kubelets
        name: Check that kubelet can restart the control plane
        hosts: "{{ choice.team | select('in', choice.nodes) | list }}"
        allow_empty: true
        kubelet.can_start: {}

      - id: save
        name: Save a snapshot of the live etcd data
        when: choice.has_quorum
        etcd.snapshot: {}

      - id: stage
        name: Restore into a staging directory and verify it
        hosts: "{{ choice.seed }}"
        restore.stage: {snapshot: "{{ choice.snapshot }}", sha256: "{{ choice.sha256 }}", bump: "{{ choice.bump }}",
                        identity: "{{ identity }}", etcdutl: "{{ etcdutl }}"}

      - id: confirm
        name: Confirm that the fenced hosts are still off
        restore.fenced: {hosts: "{{ choice.fenced }}", peers: "{{ choice.members }}"}

      - id: fence
        name: Block the fenced hosts from etcd's client port
        hosts: "{{ choice.members if choice.fence else [] }}"
        allow_empty: true
        etcd.fence: {block: "{{ choice.fence }}"}

      - id: stop
        name: Stop kubelet, etcd and the control-plane pods
        hosts: "{{ choice.team }}"
        control_plane.stop: {}

      - id: restage
        name: Restore again if the survivor has newer writes
        when: not snapshot
        hosts: "{{ choice.seed }}"
        restore.stage: {if_beyond: "{{ steps.stage.source_revision }}",
                        others: "{{ choice.others | reject('in', damaged) | list }}", bump: "{{ choice.bump }}",
                        etcdutl: "{{ etcdutl }}"}

      - id: swap
        name: Replace etcd's data with the restored data
        hosts: "{{ choice.seed }}"
        restore.swap: {fenced: "{{ choice.fenced }}", voters: "{{ choice.voters }}"}

      - id: seed
        name: Start the restored etcd without the lost hosts
        use: parts/start-restored-etcd
        with: {choice: "{{ choice }}", staged: "{{ steps.stage }}"}

  - id: start
    name: Start the control plane
    hosts: "{{ first_to_start }}"
    control_plane.start: {pods: "{{ pods_but_etcd if choice.restores else none }}"}

  - id: api
    name: Wait for the Kubernetes API
    kube.api_ready: {}
    timeout: 3m

  - {id: root_ca, name: Give pods the current CA, when: choice.has_retired_ca, ca.refresh_pods: {}}

  - id: workers
    name: Point the workers at the restored cluster
    when: choice.restores
    use: parts/reconnect-workers
    with: {choice: "{{ choice }}", staged: "{{ steps.stage }}"}

  - id: rebuild
    name: Re-add the other members and control-plane nodes
    when: choice.restores
    use: parts/finish-restore
    with: {choice: "{{ choice }}", has_swapped: "{{ has_swapped }}", update_inventory: "{{ update_inventory }}"}

  - id: prove
    name: Verify that the cluster works
    use: parts/prove-recovery
    with: {choice: "{{ choice }}"}

  - id: snapshot
    name: Save a snapshot of the restored etcd
    when: has_swapped
    etcd.snapshot: {}
