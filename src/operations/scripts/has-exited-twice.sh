# Succeeds if two containers of $POD have ended since its manifest was written.
newest=$(pod_log_files "$POD" | head -n 1)
[ -n "$newest" ] && ! pod_runs "$POD" || exit 1
[ "$(find -L "${newest%/*}" -name '*.log' -newer "$MANIFESTS_DIR/$POD.yaml" | wc -l)" -ge 2 ]
