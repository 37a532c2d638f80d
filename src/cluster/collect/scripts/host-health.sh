# Prints the state of the host's ports, disks and runtime, and of the control-plane pods among $PODS.
print_section listening
cat /proc/net/tcp /proc/net/tcp6 2> /dev/null | awk '$4 == "0A" { sub(".*:", "", $2); print $2 }'
for directory in / /var/log "$KUBELET_DIR" "$ETCD_DATA" $RUNTIME_DIRECTORIES; do
  [ -d "$directory" ] || continue
  # Some distributions keep their root read-only, and without free space.
  [ "$directory" != / ] || [ -w / ] || continue
  print_section "disk $directory"
  stat -fc '%S %b %a %c %d' "$directory" || :
  stat -Lc %m "$directory" || :
  [ -w "$directory" ] || echo read-only
done
print_section network-config
ls "$CNI_CONFIG_DIR" 2> /dev/null || :

case $RUNTIME_SOCKET in *containerd*)
  if has_command ctr && socket_is_open "$RUNTIME_SOCKET"; then
    print_section cri
    if plugins=$(timeout 4 ctr -a "$RUNTIME_SOCKET" plugins ls 2> /dev/null); then
      echo "$plugins" | awk '$1 == "io.containerd.grpc.v1" && $2 == "cri" { print $NF }'
    else
      echo silent
    fi
  fi
  ;;
esac
print_section runtime-log
unit_log "$RUNTIME"

for pod in $PODS; do
  ages=$(pod_ages "$pod")
  if [ -n "$ages" ]; then
    print_section "runs $pod"
    echo "$ages"
  elif ended=$(stat -Lc %Y "$(pod_log_files "$pod" | head -n 1)" 2> /dev/null); then
    print_section "ended $pod"
    echo $(($(date +%s) - ended))
  fi
  [ ! -e "$(disabled_manifest "$pod")" ] || print_section "disabled $pod"
  print_section "log $pod"
  pod_log "$pod"
done
! systemctl -q is-active "$CONTROLLER_MANAGER_UNIT" 2> /dev/null || print_section controller-manager-service
