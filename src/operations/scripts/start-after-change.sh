# A kubelet that has just started reads all manifests, and has no back-off.
[ -n "$RESTARTS" ] && [ -d "$ASIDE" ] || exit 0
for pod in $PODS; do mark_restarted "$pod"; done
systemctl daemon-reload
systemctl reset-failed "$KUBELET_UNIT" 2> /dev/null || :
systemctl restart "$KUBELET_UNIT"
[ -z "$AWAITS_KUBELET" ] || await_kubelet
