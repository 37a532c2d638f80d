version: 1
name: restore-etcd-quorum
description: >-
  Give etcd its quorum back, with the Kubernetes API down. Members that are only stopped are started.
  Otherwise the cluster is restored from its freshest survivor, or from a snapshot, and regrown.

params:
  fenced: {type: hosts, by_name: true, explicit: true, default: [],
           description: "The unreachable members, to declare that they are off and stay off"}
  snapshot: {type: path, explicit: true, default: null,
             description: A snapshot file or a backup's folder to restore in place of a survivor}
  discard_live_data: {type: bool, explicit: true, default: false,
                      description: "Restore the snapshot even though the cluster works, or could"}
  damaged: {type: hosts, by_name: true, explicit: true, default: [],
            description: Reachable members whose data must not be used}
  redo: {type: string, explicit: true, default: null,
         description: "An unfinished restore to make again, if its run folder is lost"}
  endpoint: {type: string, default: null,
             description: "The API endpoint from now on; by default the present one, unless its host is gone"}
  update_inventory: {type: bool, default: true,
    description: "On Kubespray, put the hosts that are out last in the inventory; false only prints that"}

vars:
  choice: "{{ steps.choose }}"
  has_swapped: "{{ steps.swap.changed }}"
  # After a restore, the other hosts wait until etcd has its members back.
  first_to_start: "{{ choice.team[:1] if choice.restores else choice.team }}"
  pods_but_etcd: [kube-apiserver, kube-controller-manager, kube-scheduler]

preconditions:
  - name: The release and layout are supported
    kubeadm.supported: {}

steps:
  - id: choose
    name: Choose between starting and restoring
    restore.choose:
      snapshot: "{{ snapshot }}"
      discard_live_data: "{{ discard_live_data }}"
      fenced: "{{ fenced }}"
      damaged: "{{ damaged }}"
      redo: "{{ redo }}"
      endpoint: "{{ endpoint }}"

  - name: Restore etcd as one member
    when: choice.restores
    block:
      - id: kubelets
        name: Check that the kubelets could start the control planes again
        hosts: "{{ choice.team | select('in', choice.nodes) | list }}"
        allow_empty: true
        kubelet.can_start: {}

      - id: save
        name: Save the live data
        when: choice.has_quorum
        etcd.snapshot: {}

      - id: stage
        name: Prove the restore in staging
        hosts: "{{ choice.seed }}"
        restore.stage: {snapshot: "{{ choice.snapshot }}", sha256: "{{ choice.sha256 }}", bump: "{{ choice.bump }}"}

      - id: confirm
        name: Confirm that the fenced hosts are still off
        restore.fenced: {hosts: "{{ fenced }}", peers: "{{ choice.members }}"}

      - id: fence
        name: Keep their API servers away from the restored etcd
        hosts: "{{ choice.members if choice.fence else [] }}"
        allow_empty: true
        etcd.fence: {block: "{{ choice.fence }}"}

      - id: stop
        name: Stop the control planes
        hosts: "{{ choice.team }}"
        control_plane.stop: {}

      - id: restage
        name: Stage again if the survivor has moved on
        when: not snapshot
        hosts: "{{ choice.seed }}"
        restore.stage:
          if_beyond: "{{ steps.stage.source_revision }}"
          others: "{{ choice.others | reject('in', damaged) | list }}"
          bump: "{{ choice.bump }}"

      - id: swap
        name: Swap the restored data in
        hosts: "{{ choice.seed }}"
        restore.swap: {fenced: "{{ fenced }}", voters: "{{ choice.voters }}"}

      - id: seed
        name: Start the restored etcd, without the hosts that are gone
        use: parts/start-restored-etcd
        with: {choice: "{{ choice }}", staged: "{{ steps.stage }}"}

  - id: start
    name: Start the control plane
    hosts: "{{ first_to_start }}"
    control_plane.start: {pods: "{{ pods_but_etcd if choice.restores else none }}"}

  - id: api
    name: Wait for the API
    kube.api_ready: {}
    timeout: 3m

  - id: workers
    name: Point the workers at the restored cluster
    when: choice.restores
    use: parts/reconnect-workers
    with: {choice: "{{ choice }}", staged: "{{ steps.stage }}"}

  - id: rebuild
    name: Bring the other members and control planes back
    when: choice.restores
    use: parts/finish-restore
    with: {choice: "{{ choice }}", has_swapped: "{{ has_swapped }}", update_inventory: "{{ update_inventory }}"}

  - id: prove
    name: Prove that the cluster works
    use: parts/prove-recovery
    with: {choice: "{{ choice }}"}

  - id: snapshot
    name: Back up the restored cluster
    when: has_swapped
    etcd.snapshot: {}
