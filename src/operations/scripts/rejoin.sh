# Starts the member with the settings in standard input. With $IS_STALE, its data goes to $KEPT first.
settings=$(manifest_of etcd)
if [ -n "$IS_STALE" ] && [ -e "$ETCD_DATA/member" ]; then
  require_etcd_stopped
  if [ -e "$KEPT" ]; then mv -T "$ETCD_DATA/member" "$KEPT.$(date +%s)"; else mv -T "$ETCD_DATA/member" "$KEPT"; fi
fi
copy_aside "$settings"
replace_content "$settings"
start_pods etcd
# A kubelet whose Node is not in the restored data may refuse the pod while it registers, and tries again only after a restart.
retry_for 30 pod_runs etcd || start_pods etcd
[ ! -e "$KEPT" ] || echo "$KEPT"
