# Stops kubelet and then $PODS, so that none of them starts while its files are half-written.
# With $ONLY_IF_BEGUN, it does nothing unless this task has changed something.
[ -z "$ONLY_IF_BEGUN" ] || [ -d "$ASIDE" ] || exit 0
make_room_aside /
[ -n "$RESTARTS" ] || exit 0
systemctl stop "$KUBELET_UNIT"
for pod in $PODS; do end_pod "$pod" 30; done
