version: 1
name: controller-manager-on-host
description: >-
  Bind PVCs that are Pending because the controller-manager's image has no rbd binary. The controller-manager runs
  directly on a control-plane node until the PVCs are Bound, then returns to its static pods. For Kubernetes up to 1.30;
  later versions need ceph-csi.

params:
  host: {type: host, default: null,
         description: "The control-plane node to run the controller-manager on. By default, the first one that has rbd
                       and reaches Ceph"}
  keep: {type: bool, explicit: true, default: false,
         description: "Leave the controller-manager on the host until you roll back, or apply again without `keep`"}
  delete_released: {type: bool, explicit: true, default: false,
                    description: Continue even though the Ceph images of released volumes will be deleted}
  timeout: {type: duration, default: 10m, description: How long to wait for the PVCs to be Bound}

done_when:
  - {name: The keep parameter is not set, assert: {that: not keep}}
  - {name: No PVC is waiting for rbd, rbd.bound: {}}
  - name: The controller-manager runs only as static pods
    hosts: "{{ cluster.control_planes }}"
    allow_unreachable: true
    become: true
    run: >-
      test ! -e /etc/systemd/system/runbook-controller-manager.service
      -a ! -e /etc/kubernetes/stopped-manifests/kube-controller-manager.yaml

preconditions:
  - {name: The version and layout are supported, kubeadm.supported: {}}
  - {name: etcd has no split brain, etcd.one_cluster: {}}
  - {name: The API accepts writes, kube.writable: {objects: [lease]}}
  - {name: The in-tree rbd provisioner is available, rbd.supported: {}}

invariants:
  - kube.api_ready: {}

steps:
  - id: claims
    name: List the PVCs that are waiting for rbd
    rbd.claims: {delete_released: "{{ delete_released }}"}

  - id: choose
    name: Choose a host that has rbd and reaches Ceph
    rbd.host: {prefer: "{{ host }}"}

  - id: to_host
    name: Run the controller-manager as a systemd unit
    hosts: "{{ steps.choose.host }}"
    controller_manager.on_host: {to_stay: "{{ keep }}"}

  # Only the leader provisions volumes.
  - id: stand_down
    name: Stop the other controller-managers
    hosts: "{{ steps.choose.others }}"
    allow_empty: true
    static_pod: {name: kube-controller-manager, state: stopped}

  - id: leader
    name: Wait until the host's controller-manager is leader
    controller_manager.leads: {host: "{{ steps.choose.host }}"}

  - id: bound
    name: Wait until the PVCs are Bound
    rbd.bound: {claims: "{{ steps.claims.claims }}"}
    timeout: "{{ timeout }}"

  # The other pods start first, so that one can become leader when the unit stops.
  - id: stand_up
    name: Start the other controller-manager pods again
    when: not keep
    hosts: "{{ steps.choose.others }}"
    allow_empty: true
    controller_manager.in_pod: {}

  - id: to_pod
    name: Move the controller-manager back into its static pod
    when: not keep
    hosts: "{{ steps.choose.host }}"
    controller_manager.in_pod: {}

  - id: prove
    name: Verify that a controller-manager is leader
    controller_manager.leads: {}
