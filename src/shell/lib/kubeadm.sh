# Runs kubeadm.

# with_config COMMAND...: runs it with `--config` and a private file in memory. That is standard input, and may hold a token.
with_config() (
  config=$(mktemp -p /run)
  trap 'rm -f "$config"' EXIT
  trap 'exit 143' TERM
  cat > "$config"
  "$@" --config "$config"
)

# with_join_config COMMAND...: the same. If the environment holds a kubeconfig for the discovery, that is in $DISCOVERY_FILE meanwhile.
with_join_config() (
  trap 'rm -f "$DISCOVERY_FILE"' EXIT
  trap 'exit 143' TERM
  [ -z "${RUNBOOK_DISCOVERY:-}" ] || (umask 077 && printf %s "$RUNBOOK_DISCOVERY" > "$DISCOVERY_FILE")
  unset RUNBOOK_DISCOVERY
  with_config "$@"
)

# kubeadm looks for the CA in its usual directory, wherever the cluster keeps its certificates.
link_pki() {
  mkdir -p "$PKI_DIR"
  [ "$(readlink -f "$KUBEADM_PKI")" != "$(readlink -f "$PKI_DIR")" ] || return 0
  set_aside "$KUBEADM_PKI"
  ln -s "$PKI_DIR" "$KUBEADM_PKI"
}
