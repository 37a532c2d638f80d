version: 1
name: unblock-pending-pod
description: >-
  Explain why a Pending pod fits no node, and remove a taint that you name if that lets the pod fit. Only the API is
  needed, so you can use --kubeconfig instead of -i.

params:
  namespace: {type: string, explicit: true, default: default, description: The pod's namespace}
  pod: {type: string, explicit: true, description: The Pending pod}
  node: {type: string, explicit: true, default: null,
         description: "The node to remove the taint from, as an inventory host or a Node name"}
  taint: {type: string, explicit: true, default: null,
          description: "The taint to remove, as `key=value:Effect` or `key:Effect`. Separate several with commas"}
  timeout: {type: duration, default: 5m, description: How long to wait for the pod to run once it is scheduled}

done_when:
  - name: The pod is running
    pod.runs: {namespace: "{{ namespace }}", pod: "{{ pod }}"}

preconditions:
  - {name: etcd has no split brain, etcd.one_cluster: {}}

steps:
  - id: why
    name: Explain why the pod fits no node
    pod.why_pending: {namespace: "{{ namespace }}", pod: "{{ pod }}"}

  - id: check
    name: Check that removing the taint lets the pod fit
    pod.would_fit: {namespace: "{{ namespace }}", pod: "{{ pod }}", node: "{{ node }}", without: "{{ taint }}"}

  - id: untaint
    name: Remove the taint from the node
    for_each: steps.check.taints
    kube.taint: {node: "{{ steps.check.node }}", taint: "{{ item }}", remove: true}

  - id: scheduled
    name: Wait until the pod is scheduled
    pod.runs: {namespace: "{{ namespace }}", pod: "{{ pod }}", only_scheduled: true}
    timeout: 1m

  # No automatic rollback: restoring a NoExecute taint would evict a pod that is only slow to pull its image.
  - id: running
    name: Wait until the pod is running
    pod.runs: {namespace: "{{ namespace }}", pod: "{{ pod }}"}
    timeout: "{{ timeout }}"
    on_failure: stop
