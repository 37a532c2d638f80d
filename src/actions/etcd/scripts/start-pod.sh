# Starts a new member with the manifest in $TEXT. The host's inputs are a peer's, whose layout it takes.
[ ! -e "$ETCD_DATA/member" ] || fail_with "$ETCD_DATA already has etcd data"
[ -d "$ETCD_DATA" ] || install -d -m 700 "$ETCD_DATA"
enable_kubelet
printf %s "$TEXT" | put_file "$MANIFESTS_DIR/etcd.yaml" 600
await_pod etcd
