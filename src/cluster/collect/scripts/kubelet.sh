# Prints what decides whether kubelet runs and could start again. It prints no key.
print_section unit
systemctl show -p LoadState -p ActiveState "$KUBELET_UNIT" 2> /dev/null || :
! kubelet_is_up || print_section up
print_section log
unit_log "$KUBELET_UNIT"
if [ "$RUNTIME" = docker ]; then
  # Docker's shim renames its socket once it listens, so the kernel never lists that path.
  timeout "$DOCKER_SECONDS" docker version > /dev/null 2>&1 || print_section runtime-down
elif [ -n "$RUNTIME_SOCKET" ]; then
  socket_is_open "$RUNTIME_SOCKET" || print_section runtime-down
fi
for unit in containerd crio docker; do
  ! systemctl -q is-enabled "$unit" 2> /dev/null || print_section runtime-enabled
done
print_section missing
for path in "$CONFIG_FLAG" "$KUBECONFIG_FLAG"; do [ -z "$path" ] || [ -e "$path" ] || echo "$path"; done
[ ! -e "$KUBERNETES_DIR/bootstrap-kubelet.conf" ] || print_section bootstrap
for path in "$CONFIG_FLAG" "$KUBELET_CONFIG" "$KUBERNETES_DIR/kubelet-config.yaml"; do
  [ -f "$path" ] || continue
  print_section config
  for key in $FILE_KEYS; do
    named=$(kubeconfig_value "$path" "$key")
    case $named in /*) [ -e "$named" ] || echo "$named" ;; esac
  done
  break
done

kubeconfig=${KUBECONFIG_FLAG:-$KUBELET_KUBECONFIG}
[ -f "$kubeconfig" ] || exit 0
print_section server
kubeconfig_value "$kubeconfig" server
path=$(kubeconfig_value "$kubeconfig" client-certificate)
case $path in '' | /*) ;; *) path=${kubeconfig%/*}/$path ;; esac
print_section certificate-path
echo "${path:-$kubeconfig}"
if [ -z "$path" ]; then
  print_section certificate
  kubeconfig_certificate "$kubeconfig" client-certificate-data
elif grep -qs 'BEGIN CERTIFICATE' "$path"; then
  print_section certificate
  print_certificates "$path"
fi
