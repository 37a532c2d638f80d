# Standard input is the unit's text. If the unit does not start, the pod is back when this fails.
unit_file=/etc/systemd/system/$UNIT

# Any pod or user can start a process that looks like the static pod's, but not in both of these namespaces.
shares_hosts_namespaces() {
  [ "$(readlink "/proc/$1/ns/net" "/proc/$1/ns/user")" = "$(readlink /proc/1/ns/net /proc/1/ns/user)" ]
}

# The image has no shell. The process may run under a wrapper, so it is told by its name.
copy_binary() {
  for process in $(pod_processes "$POD"); do
    [ "$(cat "/proc/$process/comm")" = kube-controller ] || continue
    shares_hosts_namespaces "$process" || continue
    mkdir -p "${BINARY%/*}"
    cat "/proc/$process/exe" > "$BINARY.partial"
    chmod 755 "$BINARY.partial"
    "$BINARY.partial" --version
    mv "$BINARY.partial" "$BINARY"
    return
  done
  fail_with "cannot copy the binary: no $POD container is running"
}

if [ ! -e "$unit_file" ] || [ ! -x "$BINARY" ]; then copy_binary; fi
replace_content "$unit_file" 644
start_manager_unit && exit
journalctl -q -u "$UNIT" -n 10 -o cat >&2 || :
move_manager_to_pod
fail_with "the controller-manager does not start on the host, so its static pod was restored"
