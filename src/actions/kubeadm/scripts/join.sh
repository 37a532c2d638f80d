# kubeadm gives up on the learner after 2 minutes. The learner runs on, so the phases from etcd's on are repeated, which
# find it among the members.
# shellcheck disable=SC2317,SC2329 # with_join_config calls it.
join_until_promoted() {
  end=$(($(date +%s) + LEARNER_SECONDS))
  skipped=''
  while :; do
    status=0
    { errors=$(kubeadm join ${skipped:+"$skipped"} "$@" 2>&1 >&3 3>&-) || status=$?; } 3>&1
    # Each refused promotion prints a line.
    [ -z "$errors" ] || printf '%s\n' "$errors" | tail -n 40 >&2
    [ "$status" != 0 ] || return 0
    printf '%s\n' "$errors" | grep -qE 'error execution phase.*(can only promote a learner|member .* is not started)' ||
      return "$status"
    if ! retry_for 20 etcd_stays_up; then
      echo "the new etcd member is not running; read its log in /var/log/pods" >&2
      return "$status"
    fi
    if [ "$(date +%s)" -ge "$end" ]; then
      echo "the new etcd member did not catch up in $LEARNER_SECONDS s; read its log, or raise learner_timeout" >&2
      return "$status"
    fi
    echo "the new etcd member has not caught up yet, so kubeadm waits for it again"
    skipped=--skip-phases=preflight,control-plane-prepare,check-etcd,kubelet-start
  done
}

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
with_join_config join_until_promoted ${PATCHES_FLAG:+"$PATCHES_FLAG"}
[ -z "$ROOT_KUBECONFIG" ] || [ -e "$ROOT_KUBECONFIG" ] || put_file "$ROOT_KUBECONFIG" 600 < "$ADMIN_KUBECONFIG"
