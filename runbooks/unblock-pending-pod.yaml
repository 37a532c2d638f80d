version: 1
name: unblock-pending-pod
description: >-
  Tell why each node is refused to a Pending pod, and remove a taint that you name if that lets the pod fit.
  It needs only the API, so --kubeconfig can stand in for -i.

params:
  namespace: {type: string, explicit: true, default: default, description: The pod's namespace}
  pod: {type: string, explicit: true, description: The Pending pod}
  node: {type: string, explicit: true, default: null, description: The node to open}
  taint: {type: string, explicit: true, default: null,
          description: "The taint to remove from it, as key=value:Effect, or several with commas"}
  timeout: {type: duration, default: 5m, description: How long the pod may take to run once it has a node}

done_when:
  - name: The pod runs
    pod.runs: {namespace: "{{ namespace }}", pod: "{{ pod }}"}

preconditions:
  - {name: etcd has no split brain, etcd.one_cluster: {}}

steps:
  - id: why
    name: Tell why each node is refused
    pod.why_pending: {namespace: "{{ namespace }}", pod: "{{ pod }}"}

  - id: check
    name: Check that removing the taint lets the pod fit
    pod.would_fit: {namespace: "{{ namespace }}", pod: "{{ pod }}", node: "{{ node }}", without: "{{ taint }}"}

  - id: untaint
    name: Remove the taint
    for_each: steps.check.taints
    kube.taint: {node: "{{ steps.check.node }}", taint: "{{ item }}", remove: true}

  - id: scheduled
    name: Wait until the scheduler gives it a node
    pod.runs: {namespace: "{{ namespace }}", pod: "{{ pod }}", only_scheduled: true}
    timeout: 1m

  # A NoExecute taint that came back by itself would evict the pod for a slow pull.
  - id: running
    name: Wait until it runs
    pod.runs: {namespace: "{{ namespace }}", pod: "{{ pod }}"}
    timeout: "{{ timeout }}"
    on_failure: stop
