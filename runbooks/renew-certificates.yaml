version: 1
name: renew-certificates
description: >-
  Renew the certificates of a kubeadm or Kubespray cluster under the same CAs, also when they have expired and the API
  is down. The certificates of Kubespray's etcd service are Kubespray's to renew.

params:
  accept_downtime: {type: bool, explicit: true, default: false,
                    description: "Restart all control planes at once, even if etcd has quorum"}

vars:
  control_planes: "{{ steps.survey.control_planes }}"
  all_answer: "{{ cluster.leader_last | select('in', cluster.unreachable) | list == [] }}"
  in_turn: "{{ not accept_downtime and cluster.leader is not none }}"

preconditions:
  - {name: The release and layout are supported, kubeadm.supported: {}}
  - {name: etcd has no split brain, etcd.one_cluster: {unless_expired: true}}
  - name: A working etcd can spare each member in turn
    assert:
      that: accept_downtime or cluster.leader is none or all_answer
      message: a control plane does not answer, so restarting another may stop the API
      hint: bring it back or replace it first; or add -e accept_downtime=true
  - name: The controller-manager runs as a static pod
    hosts: "{{ cluster.control_planes }}"
    allow_empty: true
    allow_unreachable: true
    run: >-
      test ! -e /etc/systemd/system/runbook-controller-manager.service
      || ! echo "apply controller-manager-on-host first, to bring it back"

steps:
  - id: survey
    name: Read the certificates, and check the CAs
    certificates.renewable: {}

  - id: cause
    name: Check that a lost quorum is the certificates' doing
    assert:
      that: accept_downtime or cluster.leader is not none or steps.survey.expired
      message: etcd has no leader, though no control plane's certificate has ended
      hint: see `runbook status`; to restart all control planes at once all the same, add -e accept_downtime=true

  - id: renew
    name: Renew the control planes' files
    hosts: "{{ control_planes }}"
    certificates.renew: {}

  # Before any restart: a kubelet whose certificate has ended starts no pod.
  - id: kubelets
    name: Renew the kubelets' certificates that are missing, have expired or soon will
    hosts: "{{ steps.survey.nodes }}"
    certificates.kubelet: {issuer: "{{ steps.survey.issuer }}"}

  - id: can_restart
    name: Check that the kubelets could start the control planes again
    hosts: "{{ control_planes }}"
    kubelet.can_start: {}

  # Without quorum, none becomes healthy until the others are back.
  - id: restart
    name: Restart the control planes
    hosts: "{{ control_planes }}"
    serial: "{{ 1 if in_turn else control_planes | length }}"
    use: parts/restart-control-plane
    with: {host: "{{ inventory_hostname }}", in_turn: "{{ in_turn }}"}

  - id: prove_etcd
    name: Prove that all voters hold the same data
    when: all_answer
    etcd.health: {equal_hashes: true}
    timeout: 2m

  - id: prove_leaders
    name: Prove that the controller-manager and the scheduler work
    kube.leaders_renew: {}

  - id: prove_nodes
    name: Prove that the nodes are Ready
    kube.nodes_ready: {hosts: "{{ steps.survey.nodes }}"}
