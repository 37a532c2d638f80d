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
