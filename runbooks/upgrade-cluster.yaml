version: 1
name: upgrade-cluster
description: >-
  Upgrade a kubeadm cluster by at most one minor version, from its packages or from a folder.
  The way back ends when kubeadm starts on the first control plane.

params:
  version: {type: string, explicit: true, description: "The release to go to, such as 1.34.3"}
  binaries: {type: path, default: null,
             description: "A folder here with kubeadm, kubelet, kubectl and images/*.tar; by default packages are used"}
  patches: {type: string, default: null, description: "A folder of kubeadm's patches on the nodes"}
  backup_dir: {type: path, default: ~/etcd-backups, description: Where the backup goes}
  batch: {type: int, default: 1, description: How many workers go at once}
  accept_lost_edits: {type: bool, explicit: true, default: false,
                      description: "Go ahead although kubeadm will drop hand edits, or they cannot be seen"}
  ignore_checks: {type: string, explicit: true, default: null,
                  description: "kubeadm's preflight checks to pass over, with commas"}
  force: {type: bool, explicit: true, default: false, description: Also evict pods that no controller would start again}
  delete_emptydir_data: {type: bool, explicit: true, default: false,
                         description: Also evict pods whose emptyDir data is lost}
  drain_timeout: {type: duration, default: 5m, description: How long a node's evictions may take}

done_when:
  - {name: The cluster runs that release, upgrade.done: {version: "{{ version }}"}}

preconditions:
  - {name: The release and layout are supported, kubeadm.supported: {}}
  - {name: etcd has no split brain, etcd.one_cluster: {}}
  - {name: The version skew allows it, upgrade.path: {version: "{{ version }}"}}
  - {name: "etcd is healthy, with a stable leader", etcd.health: {}}
  - name: etcd keeps its data, and kubeadm's copy of it fits
    hosts: "{{ cluster.leader_last }}"
    upgrade.etcd_storage: {patched: "{{ patches is not none }}"}
  - name: No zombie member would come back with etcd 3.6
    hosts: "{{ cluster.leader_last }}"
    upgrade.etcd_members: {version: "{{ version }}"}
  - name: Every node can be drained, and no disruption budget is used up
    hosts: "{{ cluster.nodes }}"
    kube.drainable: {force: "{{ force }}", delete_emptydir_data: "{{ delete_emptydir_data }}", within_budgets: true}
  - name: Every node has the patches
    hosts: "{{ cluster.nodes }}"
    when: patches is not none
    become: true
    run: ls {{ patches }}/
  - name: The controller-manager runs as a static pod
    hosts: "{{ cluster.control_planes }}"
    allow_empty: true
    allow_unreachable: true
    run: >-
      test ! -e /etc/systemd/system/runbook-controller-manager.service
      || ! echo "apply controller-manager-on-host first, to bring it back"

# Quorum is not enough: the next restart must be able to spare a member.
invariants:
  - etcd.health: {}
  - kube.api_ready: {}

steps:
  - id: hand_edits
    name: Look for hand edits that kubeadm would drop
    hosts: "{{ cluster.nodes }}"
    upgrade.hand_edits:
      version: "{{ version }}"
      accept: "{{ accept_lost_edits }}"
      addons: "{{ inventory_hostname == cluster.leader_last[-1] }}"

  - id: stage
    name: Bring the programs and images to every node
    hosts: "{{ cluster.nodes }}"
    upgrade.stage:
      version: "{{ version }}"
      binaries: "{{ binaries }}"
      rehearse: "{{ inventory_hostname == cluster.leader_last[0] }}"
      ignore_checks: "{{ ignore_checks }}"

  - id: backup
    name: Back up etcd and the PKI
    etcd.backup: {dir: "{{ backup_dir }}"}

  # All of them first, as no kubelet may be newer than an API server.
  - id: control_planes
    name: Upgrade the control planes one at a time
    hosts: "{{ cluster.leader_last }}"
    serial: 1
    use: parts/upgrade-control-plane
    with:
      version: "{{ version }}"
      host: "{{ inventory_hostname }}"
      patches: "{{ patches }}"
      ignore_checks: "{{ ignore_checks }}"

  - id: their_kubelets
    name: Upgrade their kubelets one at a time
    hosts: "{{ cluster.leader_last }}"
    serial: 1
    use: parts/upgrade-kubelet
    with:
      version: "{{ version }}"
      host: "{{ inventory_hostname }}"
      patches: "{{ patches }}"
      from_folder: "{{ binaries is not none }}"
      force: "{{ force }}"
      delete_emptydir_data: "{{ delete_emptydir_data }}"
      drain_timeout: "{{ drain_timeout }}"

  - id: workers
    name: Upgrade the workers, {{ batch }} at a time
    hosts: "{{ cluster.workers }}"
    allow_empty: true
    serial: "{{ batch }}"
    use: parts/upgrade-kubelet
    with:
      version: "{{ version }}"
      host: "{{ inventory_hostname }}"
      patches: "{{ patches }}"
      from_folder: "{{ binaries is not none }}"
      force: "{{ force }}"
      delete_emptydir_data: "{{ delete_emptydir_data }}"
      drain_timeout: "{{ drain_timeout }}"

  - id: prove_release
    name: Prove that all run the new release
    upgrade.done: {version: "{{ version }}"}
    timeout: 1m

  - id: prove_etcd
    name: Prove that all voters hold the same data
    etcd.health: {equal_hashes: true}
    timeout: 2m

  - id: prove_leaders
    name: Prove that the controller-manager and the scheduler work
    kube.leaders_renew: {}
