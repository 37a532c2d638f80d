version: 1
name: renew-certificates
description: >-
  Renew the certificates of a kubeadm or Kubespray cluster under the same CAs, even if they have expired and the API is
  down. The certificates of Kubespray's etcd service must be renewed with Kubespray.

params:
  accept_downtime: {type: bool, explicit: true, default: false,
                    description: "Restart all control-plane nodes' pods at once, even if etcd has quorum or one of the
                                  nodes is unreachable"}

vars:
  control_planes: "{{ steps.survey.control_planes }}"
  all_answer: "{{ cluster.leader_last | select('in', cluster.unreachable) | list == [] }}"
  in_turn: "{{ not accept_downtime and cluster.leader is not none }}"

preconditions:
  - {name: The version and layout are supported, kubeadm.supported: {}}
  - {name: etcd has no split brain, etcd.one_cluster: {unless_expired: true}}
  - {name: The API accepts writes, when: cluster.version is not none, kube.writable: {objects: [lease, node]}}
  - name: etcd keeps its quorum while each member restarts
    assert:
      that: accept_downtime or cluster.leader is none or all_answer
      message: a control-plane node is unreachable, so restarting another one may take the API down
      hint: bring that node back or replace it first, or add -e accept_downtime=true
  - name: The controller-manager runs as a static pod
    hosts: "{{ cluster.control_planes }}"
    allow_empty: true
    allow_unreachable: true
    run: >-
      test ! -e /etc/systemd/system/runbook-controller-manager.service
      || ! echo "apply controller-manager-on-host first, to bring it back"

steps:
  - id: survey
    name: Read the certificates and check the CAs
    certificates.renewable: {}

  - id: cause
    name: Check for a quorum loss not caused by certificates
    assert:
      that: accept_downtime or cluster.leader is not none or steps.survey.expired
      message: etcd has no leader, but no control-plane certificate has expired
      hint: run `runbook status`; to restart all control-plane pods at once anyway, add -e accept_downtime=true

  - name: Renew the certificates of an external etcd
    when: steps.survey.etcd_hosts | length > 0
    block:
      - id: renew_etcd
        name: Renew the certificates that etcd's CA has issued
        hosts: "{{ steps.survey.etcd_hosts + control_planes }}"
        certificates.external_etcd: {}

      - id: etcd_served
        name: Verify that etcd serves the new certificates
        hosts: "{{ steps.survey.etcd_hosts }}"
        allow_empty: true
        certificates.served: {}

  - id: renew
    name: Renew the control-plane certificates
    hosts: "{{ control_planes }}"
    certificates.renew: {}

  # This comes before any restart, because a kubelet with an expired certificate starts no pods.
  - id: kubelets
    name: Renew missing or expiring kubelet certificates
    hosts: "{{ steps.survey.nodes }}"
    certificates.kubelet: {issuer: "{{ steps.survey.issuer }}"}

  - id: can_restart
    name: Check that kubelet can restart the control plane
    hosts: "{{ control_planes }}"
    kubelet.can_start: {}

  # Without quorum, all nodes restart together, because no member becomes healthy until the others are back.
  - id: restart
    name: Restart the control-plane pods
    hosts: "{{ control_planes }}"
    serial: "{{ 1 if in_turn else control_planes | length }}"
    use: parts/restart-control-plane
    with: {host: "{{ inventory_hostname }}", in_turn: "{{ in_turn }}"}

  - id: prove_etcd
    name: Verify that all etcd voters have the same data
    when: all_answer
    etcd.health: {equal_hashes: true}
    timeout: 2m

  - id: prove_leaders
    name: Verify that controller-manager and scheduler work
    kube.leaders_renew: {}

  - id: prove_nodes
    name: Verify that the nodes are Ready
    kube.nodes_ready: {hosts: "{{ steps.survey.nodes }}"}
