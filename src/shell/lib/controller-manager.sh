# Moves the controller-manager between the static pod $POD and the unit $UNIT. It listens on $PORT, unless that is 0.

manager_listens() { [ "$PORT" = 0 ] || port_is_open "$PORT"; }

manager_pod_is_gone() { ! pod_runs "$POD"; }

manager_pod_serves() { pod_runs "$POD" && manager_listens; }

manager_unit_serves() { systemctl -q is-active "$UNIT" && manager_listens; }

start_manager_unit() {
  disable_manifest "$POD"
  retry_for 60 manager_pod_is_gone || end_pod "$POD" 50
  systemctl daemon-reload && systemctl -q enable --now "$UNIT" && retry_for 30 manager_unit_serves
}

# It falls back by itself, so the host has a controller-manager even if nobody is left to roll back.
move_manager_to_pod() (
  unit_file=/etc/systemd/system/$UNIT
  has_served=''
  ! manager_unit_serves || has_served=yes
  [ ! -e "$unit_file" ] || { systemctl daemon-reload && systemctl -q disable --now "$UNIT"; }
  enable_manifest "$POD"
  if ! retry_for 90 manager_pod_serves; then
    echo "kubelet could not start the pod; read \`journalctl -u $KUBELET_UNIT\`" >&2
    [ -z "$has_served" ] || { start_manager_unit && echo "the controller-manager runs on the host again" >&2; }
    exit 1
  fi
  set_aside "$unit_file"
  rm -f "$BINARY" "$BINARY.partial"
  rmdir "${BINARY%/*}" "${BINARY%/*/*}" 2> /dev/null || :
  systemctl daemon-reload
  systemctl reset-failed "$UNIT" 2> /dev/null || :
)
