version: 1
name: upgrade-cluster
description: >-
  Upgrade a kubeadm cluster by at most one minor version, from packages or from a directory of binaries. A rollback is
  possible until kubeadm starts on the first control-plane node.

params:
  version: {type: string, explicit: true, description: "The full Kubernetes version to upgrade to, such as 1.34.3"}
  binaries: {type: path, default: null,
             description: "A directory on this machine with `kubeadm`, `kubelet`, `images/*.tar` and optionally
                           `kubectl`. A subdirectory named after a node's `uname -m` takes precedence. By default,
                           packages are used"}
  patches: {type: string, default: null, description: "A directory of kubeadm patches, which must exist on every node"}
  backup_dir: {type: path, default: ~/etcd-backups,
               description: The directory for the etcd backup. No older backup is deleted}
  batch: {type: int, default: 1, description: How many workers to upgrade at once}
  accept_lost_edits: {type: bool, explicit: true, default: false,
                      description: "Continue even if kubeadm will overwrite manual edits, or the run cannot check for
                                    them. Changes made by your patches count as edits too"}
  ignore_checks: {type: string, explicit: true, default: null,
                  description: "kubeadm preflight checks to skip, separated by commas. The CoreDNS checks are always
                                skipped in a cluster without CoreDNS"}
  force: {type: bool, explicit: true, default: false,
          description: "Also evict pods that no controller would recreate, as `kubectl drain --force` does"}
  delete_emptydir_data: {type: bool, explicit: true, default: false,
                         description: "Also evict pods that have emptyDir volumes, whose data is lost"}
  check_budgets: {type: bool, default: true,
                  description: "Refuse if a disruption budget allows no eviction and no operator manages it. If false,
                                each drain still waits for the budget"}
  drain_timeout: {type: duration, default: 5m, description: How long to wait for a node's pods to be evicted}

done_when:
  - {name: The cluster already runs this version, upgrade.done: {version: "{{ version }}"}}

preconditions:
  - {name: The version and layout are supported, kubeadm.supported: {}}
  - {name: etcd has no split brain, etcd.one_cluster: {}}
  - {name: The API accepts writes, kube.writable: {}}
  - {name: The control plane is consistent, control_plane.health: {}}
  - {name: The version skew policy allows the upgrade, upgrade.path: {version: "{{ version }}"}}
  - {name: "etcd is healthy, with a stable leader", etcd.health: {}}
  - name: etcd keeps its data directory, with room for a copy
    hosts: "{{ cluster.leader_last }}"
    upgrade.etcd_storage: {patched: "{{ patches is not none }}"}
  - name: etcd can go to the version that kubeadm installs
    upgrade.etcd_version: {version: "{{ version }}", patches: "{{ patches }}"}
  - name: No removed member would come back with etcd 3.6
    hosts: "{{ cluster.leader_last }}"
    upgrade.etcd_members: {version: "{{ version }}"}
  - name: The new kubelet can start with each node's cgroups
    hosts: "{{ cluster.nodes }}"
    upgrade.cgroups: {version: "{{ version }}", patches: "{{ patches }}"}
  - name: Every node can be drained within disruption budgets
    hosts: "{{ cluster.nodes }}"
    kube.drainable:
      force: "{{ force }}"
      delete_emptydir_data: "{{ delete_emptydir_data }}"
      within_budgets: "{{ check_budgets }}"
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

# Quorum is not enough: etcd must also survive the next member's restart.
invariants:
  - etcd.health: {}
  - kube.api_ready: {}

steps:
  - id: hand_edits
    name: Check for manual edits that kubeadm would overwrite
    hosts: "{{ cluster.nodes }}"
    upgrade.hand_edits:
      version: "{{ version }}"
      accept: "{{ accept_lost_edits }}"
      addons: "{{ inventory_hostname == cluster.leader_last[-1] }}"

  - id: stage
    name: Stage the new binaries and images on every node
    hosts: "{{ cluster.nodes }}"
    upgrade.stage:
      version: "{{ version }}"
      binaries: "{{ binaries }}"
      rehearse: "{{ inventory_hostname == cluster.leader_last[0] }}"
      ignore_checks: "{{ ignore_checks }}"

  - id: backup
    name: Back up etcd and the PKI
    etcd.backup: {dir: "{{ backup_dir }}"}

  # All API servers are upgraded first, because no kubelet may be newer than an API server.
  - id: control_planes
    name: Upgrade the control-plane nodes, one at a time
    hosts: "{{ cluster.leader_last }}"
    serial: 1
    use: parts/upgrade-control-plane
    with:
      version: "{{ version }}"
      host: "{{ inventory_hostname }}"
      patches: "{{ patches }}"
      ignore_checks: "{{ ignore_checks }}"

  - id: their_kubelets
    name: Upgrade the control-plane kubelets, one at a time
    hosts: "{{ cluster.leader_last }}"
    serial: 1
    use: parts/upgrade-kubelet
    with:
      version: "{{ version }}"
      host: "{{ inventory_hostname }}"
      patches: "{{ patches }}"
      ignore_checks: "{{ ignore_checks }}"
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
      ignore_checks: "{{ ignore_checks }}"
      from_folder: "{{ binaries is not none }}"
      force: "{{ force }}"
      delete_emptydir_data: "{{ delete_emptydir_data }}"
      drain_timeout: "{{ drain_timeout }}"

  - id: prove_release
    name: Verify the version of every API server and kubelet
    upgrade.done: {version: "{{ version }}"}
    timeout: 1m

  - id: prove_etcd
    name: Verify that all etcd voters have the same data
    etcd.health: {equal_hashes: true}
    timeout: 2m

  - id: prove_leaders
    name: Verify that controller-manager and scheduler work
    kube.leaders_renew: {}
