# Stops etcd for good, and sets its data aside.
# etcd must not write while its data moves, nor be started again.
[ -n "$ETCD_IS_SERVICE" ] || [ ! -e "$(manifest_of etcd)" ] || systemctl stop "$KUBELET_UNIT"
end_pod etcd 0
require_etcd_stopped
if [ -n "$ETCD_IS_SERVICE" ]; then
  systemctl -q disable "$ETCD_UNIT"
  set_aside "$ETCD_ENV_FILE"
  set_aside "$DISABLED_ETCD_ENV_FILE"
fi
# The data directory is often a mount point, so only its content moves. kubeadm would delete whatever stayed.
for path in "$ETCD_DATA"/* "$ETCD_DATA"/.[!.]*; do [ "${path##*/}" = lost+found ] || set_aside "$path"; done
# Moving the volume leaves old data in the usual place, where a later join would find it.
set_aside "$DEFAULT_ETCD_DIR/member"
set_aside "$STATE/restores"
