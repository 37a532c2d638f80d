# kubelet, which alone starts a static pod.

# A kubelet that keeps failing is active for a moment each time, but does not get as far as its port.
kubelet_is_up() { systemctl -q is-active "$KUBELET_UNIT" && port_is_open 10250; }

kubelet_error() { journalctl -q -u "$KUBELET_UNIT" -n 50 -o cat 2> /dev/null | grep '^[EF][0-9]' | tail -n 1; }

await_kubelet() {
  retry_for 60 kubelet_is_up && return
  echo "kubelet does not start: $(kubelet_error)" >&2
  return 1
}

enable_kubelet() { systemctl -q is-enabled "$KUBELET_UNIT" || systemctl -q enable "$KUBELET_UNIT"; }

# Standard input is a client certificate and its key. They go where kubelet's own rotation keeps them.
install_kubelet_certificate() (
  directory=${KUBELET_CLIENT_CERTIFICATE%/*}
  mkdir -p "$directory"
  file=$directory/kubelet-client-$(date +%F-%H-%M-%S).pem
  replace_content "$file" 600
  ln -sf "$file" "$KUBELET_CLIENT_CERTIFICATE"
  # A copy in the kubeconfig, as kubeadm writes it at first, would never rotate.
  edited=$(sed "s#client-\(certificate\|key\)\(-data\)\?: .*#client-\1: $KUBELET_CLIENT_CERTIFICATE#" "$KUBELET_KUBECONFIG")
  printf '%s\n' "$edited" | replace_content "$KUBELET_KUBECONFIG"
)
