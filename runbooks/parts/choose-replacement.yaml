version: 1
name: choose-replacement
description: Decide how control planes are replaced, and look for what stands in the way. It changes nothing.

params:
  old: {type: hosts, by_name: true, description: The hosts that leave}
  new: {type: hosts, by_name: true, description: "Their successors, in the same order"}
  by_kubespray: {type: bool, description: Kubespray is to join them}
  endpoint: {type: string, default: null, description: The endpoint that the operator wants}
  accept_differences: {type: bool, description: Only list what a join cannot carry over}
  accept_stale_references: {type: bool, description: Only list what names the old endpoint}

steps:
  # With one or two voters, or with several live nodes to replace, the successors come first.
  - id: order
    name: Choose the order
    etcd.order: {replacing: "{{ old }}", by: "{{ new }}"}

  - id: places
    name: Choose the new hosts' duties
    control_plane.places: {new: "{{ new }}", replacing: "{{ old }}", by_kubespray: "{{ by_kubespray }}"}

  - id: differences
    name: Look for what a join cannot carry over
    when: not by_kubespray and steps.places.api_servers | length > 0
    kubeadm.differences: {replacing: "{{ old }}", accept: "{{ accept_differences }}"}

  - id: endpoint
    name: Choose an endpoint that works without the old node
    kubeadm.endpoint:
      without: "{{ old }}"
      successors: "{{ steps.places.api_servers if steps.order.grows_first else [] }}"
      prefer: "{{ endpoint }}"

  - id: dependents
    name: Look for workloads and ConfigMaps that name the old endpoint
    kubeadm.dependents:
      to: "{{ steps.endpoint.address }}"
      from: "{{ steps.endpoint.stale }}"
      returning: "{{ old | select('in', new) | list }}"
      awaits: "{{ steps.endpoint.awaits }}"
      accept: "{{ accept_stale_references }}"

outputs:
  old: "{{ old }}"
  new: "{{ new }}"
  by_kubespray: "{{ by_kubespray }}"
  adds_first: "{{ steps.order.grows_first }}"
  leaving_order: "{{ steps.order.leaving }}"
  predecessors: "{{ steps.order.predecessors }}"
  final_voters: "{{ steps.order.staying + steps.places.members | length }}"
  places: "{{ steps.places }}"
  endpoint: "{{ steps.endpoint.address }}"
  stale: "{{ steps.endpoint.stale }}"
