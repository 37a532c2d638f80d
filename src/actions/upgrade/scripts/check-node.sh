# Runs the checks that `kubeadm upgrade` starts with on this node. They ask the first kubelet in PATH for its version.
# The cluster's configuration still names the old version, so kubeadm would pull images that nothing needs.
directory=$(upgrade_dir)
echo '{"apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "UpgradeConfiguration", "node": {"imagePullPolicy": "Never"}}' |
  with_config env "PATH=$directory:$PATH" "$directory/kubeadm" upgrade node phase preflight \
    --ignore-preflight-errors="$IGNORED_CHECKS" ||
  fail_with "kubeadm's checks of this node failed; fix the cause, or skip a check with -e ignore_checks=NAME"
