version: 1
name: choose-replacement
description: Decide how to replace control-plane nodes, and check for obstacles. Nothing is changed.

params:
  old: {type: hosts, by_name: true, description: The hosts being removed}
  new: {type: hosts, by_name: true, description: "Their replacements, in the same order"}
  by_kubespray: {type: bool, description: Whether Kubespray joins the new hosts}
  endpoint: {type: string, default: null, description: The API endpoint that the user asked for}
  accept_differences: {type: bool,
                       description: Continue even if the new node will be missing something that its peers have}
  accept_stale_references: {type: bool,
                            description: Continue even if a workload or ConfigMap still uses the old API endpoint}

steps:
  # With one or two voters, or with several live nodes to replace, the replacements join first.
  - id: order
    name: Decide whether to join first or remove first
    etcd.order: {replacing: "{{ old }}", by: "{{ new }}"}

  - id: places
    name: Choose the new node's roles
    control_plane.places: {new: "{{ new }}", replacing: "{{ old }}", by_kubespray: "{{ by_kubespray }}"}

  - id: differences
    name: Check for settings that a join cannot copy
    when: not by_kubespray and steps.places.api_servers | length > 0
    kubeadm.differences: {replacing: "{{ old }}", accept: "{{ accept_differences }}"}

  - id: endpoint
    name: Choose an API endpoint that outlives the old node
    kubeadm.endpoint:
      without: "{{ old }}"
      successors: "{{ steps.places.api_servers if steps.order.grows_first else [] }}"
      prefer: "{{ endpoint }}"

  - id: dependents
    name: Check workloads and ConfigMaps for the old endpoint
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
