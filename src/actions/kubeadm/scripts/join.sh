# The environment holds the text of each of $SHARED_FILES, so that no key shows in a process list.
index=0
for name in $SHARED_FILES; do
  mkdir -p "$(dirname "$PKI_DIR/$name")"
  case $name in *.crt) mode=644 ;; *) mode=600 ;; esac
  eval "printf %s \"\$RUNBOOK_PKI_$index\"" | replace_content "$PKI_DIR/$name" "$mode"
  unset "RUNBOOK_PKI_$index"
  index=$((index + 1))
done
enable_kubelet
with_join_config kubeadm join ${PATCHES_FLAG:+"$PATCHES_FLAG"}
[ -z "$ROOT_KUBECONFIG" ] || [ -e "$ROOT_KUBECONFIG" ] || put_file "$ROOT_KUBECONFIG" 600 < "$ADMIN_KUBECONFIG"
