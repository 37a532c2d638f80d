version: 1
name: controller-manager-on-host
description: >-
  Bind claims that are Pending because the controller-manager's image has no rbd: run it on a control plane's host
  until they are Bound, then bring its static pods back. For Kubernetes up to 1.30; later releases need ceph-csi.

params:
  host: {type: host, default: null,
         description: "The control plane to run it on; by default the first that has rbd and reaches Ceph"}
  keep: {type: bool, explicit: true, default: false,
         description: "Leave it on the host, until a rollback or an apply without keep"}
  delete_released: {type: bool, explicit: true, default: false,
                    description: Go ahead although the images of released volumes will be deleted}
  timeout: {type: duration, default: 10m, description: How long the claims may take}

done_when:
  - {name: It is not to stay on a host, assert: {that: not keep}}
  - {name: No claim waits for rbd, rbd.bound: {}}
  - name: No host runs it, or has its static pod stopped
    hosts: "{{ cluster.control_planes }}"
    allow_unreachable: true
    become: true
    run: >-
      test ! -e /etc/systemd/system/runbook-controller-manager.service
      -a ! -e /etc/kubernetes/stopped-manifests/kube-controller-manager.yaml

preconditions:
  - {name: The release and layout are supported, kubeadm.supported: {}}
  - {name: etcd has no split brain, etcd.one_cluster: {}}
  - {name: The rbd provisioner is there, rbd.supported: {}}

invariants:
  - kube.api_ready: {}

steps:
  - id: claims
    name: List the claims to wait for
    rbd.claims: {delete_released: "{{ delete_released }}"}

  - id: choose
    name: Choose a host that has rbd and reaches Ceph
    rbd.host: {prefer: "{{ host }}"}

  - id: to_host
    name: Run the controller-manager there
    hosts: "{{ steps.choose.host }}"
    controller_manager.on_host: {to_stay: "{{ keep }}"}

  # Only the leader provisions.
  - id: stand_down
    name: Stop the other controller-managers
    hosts: "{{ steps.choose.others }}"
    allow_empty: true
    static_pod: {name: kube-controller-manager, state: stopped}

  - id: leader
    name: Wait until it leads
    controller_manager.leads: {host: "{{ steps.choose.host }}"}

  - id: bound
    name: Wait until the claims are Bound
    rbd.bound: {claims: "{{ steps.claims.claims }}"}
    timeout: "{{ timeout }}"

  # The others first, so that one is ready to lead when the unit stops.
  - id: stand_up
    name: Bring the other static pods back
    when: not keep
    hosts: "{{ steps.choose.others }}"
    allow_empty: true
    controller_manager.in_pod: {}

  - id: to_pod
    name: Bring its own static pod back
    when: not keep
    hosts: "{{ steps.choose.host }}"
    controller_manager.in_pod: {}

  - id: prove
    name: Prove that a controller-manager leads
    controller_manager.leads: {}
