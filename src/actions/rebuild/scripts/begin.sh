# Readies a blank host for the files of a control-plane node. The host's inputs are the saved node's.
# A blank host's kubelet keeps restarting, and would run with half of its files.
systemctl stop "$KUBELET_UNIT" 2> /dev/null || [ $? = 5 ]
for image in $IMAGES; do
  runtime_has_image "$image" || pull_image "$image" >&2 || fail_with "the image $image is missing, and cannot be pulled"
done
mkdir -p "$MANIFESTS_DIR"
[ -d "$ETCD_DATA" ] || install -d -m 700 "$ETCD_DATA"
