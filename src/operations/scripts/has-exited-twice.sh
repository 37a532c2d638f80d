# Succeeds if $POD has been restarted under its new manifest, and has ended again. Its log is named for its restart count.
newest=$(pod_log_files "$POD" | head -n 1)
[ -n "$newest" ] && [ "${newest##*/}" != 0.log ] && ! pod_runs "$POD" || exit 1
# The last lines of the pod before it may be written just after the manifest.
[ $(($(stat -Lc %Y "$newest") - $(stat -Lc %Y "$MANIFESTS_DIR/$POD.yaml"))) -ge 2 ]
