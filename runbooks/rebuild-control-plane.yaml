version: 1
name: rebuild-control-plane
description: >-
  Make the control plane again on blank hosts when every control-plane node is lost, from a backup alone. The workers
  are reconnected without a reset, and their pods keep running.

params:
  snapshot: {type: path, explicit: true, description: "One backup from etcd-backup, on this machine or in S3"}
  identity: {type: path, default: null, description: "The file of the age or SSH private key that decrypts the backup"}
  new: {type: hosts, by_name: true, explicit: true,
        description: "The blank hosts, separated by commas. They must be in the inventory, in any group"}
  fenced: {type: hosts, by_name: true, allow_members: true, explicit: true, default: [],
           description: "Every unreachable old control-plane node, to confirm that it is off and will stay off. Give its
                         name or its address"}
  endpoint: {type: string, explicit: true, default: null,
             description: "The API endpoint afterwards, as `HOST[:PORT]`. By default, the old one if it can still work,
                           or else the first new host"}
  accept_differences: {type: bool, explicit: true, default: false,
                       description: Continue even if the new nodes will be missing something that the old ones had}
  etcdutl: {type: path, default: null,
            description: "An `etcdutl` on this machine, of the members' minor version. It is uploaded only if the host
                          has no tool that can restore"}
  update_inventory: {type: bool, default: true,
                     description: "Write the change to the inventory file. If false, only print the change"}

vars:
  choice: "{{ steps.choose }}"

steps:
  - id: choose
    name: Check the backup, the old nodes and the new hosts
    rebuild.choose: {snapshot: "{{ snapshot }}", identity: "{{ identity }}", new: "{{ new }}", fenced: "{{ fenced }}",
                     endpoint: "{{ endpoint }}", etcdutl: "{{ etcdutl }}",
                     accept_differences: "{{ accept_differences }}"}

  - id: install
    name: Set up the new hosts from the backup
    hosts: "{{ choice.members }}"
    rebuild.install: {snapshot: "{{ choice.snapshot }}", identity: "{{ identity }}", sha256: "{{ choice.sha256 }}",
                      members: "{{ choice.members }}", services: "{{ choice.services }}",
                      endpoint: "{{ choice.endpoint }}", workers: "{{ choice.workers }}"}

  - id: stage
    name: Restore into a staging directory and verify it
    hosts: "{{ choice.seed }}"
    restore.stage: {snapshot: "{{ choice.snapshot }}", identity: "{{ identity }}", sha256: "{{ choice.sha256 }}",
                    bump: "{{ choice.bump }}", etcdutl: "{{ etcdutl }}"}

  - id: fence
    name: Block the fenced hosts from etcd's client port
    hosts: "{{ choice.members if choice.fence else [] }}"
    allow_empty: true
    etcd.fence: {block: "{{ choice.fence }}"}

  - id: swap
    name: Put the restored data in place
    hosts: "{{ choice.seed }}"
    restore.swap: {fenced: "{{ choice.fenced }}", voters: "{{ choice.voters }}"}

  - id: seed
    name: Start the restored etcd
    use: parts/start-restored-etcd
    with: {choice: "{{ choice }}", staged: "{{ steps.stage }}"}

  - id: first
    name: Start the first control-plane node
    use: parts/start-rebuilt-node
    with: {choice: "{{ choice }}", update_inventory: "{{ update_inventory }}"}

  - id: workers
    name: Point the workers at the new control plane
    use: parts/reconnect-workers
    with: {choice: "{{ choice }}", staged: "{{ steps.stage }}", api_servers: "{{ choice.control_planes }}"}

  # Only now, or the controller-manager would evict the pods of workers that cannot report yet.
  - id: controllers
    name: Start the controller-manager and the scheduler
    hosts: "{{ choice.seed }}"
    control_plane.start: {pods: [kube-controller-manager, kube-scheduler]}

  - id: rest
    name: Add the other members and control-plane nodes
    use: parts/finish-restore
    with: {choice: "{{ choice }}", has_swapped: true, services: "{{ choice.services }}",
           update_inventory: "{{ update_inventory }}"}

  - id: prove
    name: Verify that the cluster works
    use: parts/prove-recovery
    with: {choice: "{{ choice }}"}

  - id: allow_lists
    name: Add the new nodes to the kubelets' allow-lists
    hosts: "{{ choice.nodes }}"
    allow_unreachable: true
    kubelet.allow: {nodes: "{{ choice.control_planes }}", drop: "{{ choice.stale }}"}
    irreversible: true # The old nodes are gone.
