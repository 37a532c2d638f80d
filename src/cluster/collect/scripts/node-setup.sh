# Prints what makes a host a node beyond a join. $PATHS, $SYSCTLS and $MODULES, one to a line, are further things to look at.
each_line() { printf '%s\n' "$1" | grep . || :; }

# Its mode, then its text. A binary or a large file has a hash in the place of its text.
show() {
  [ -f "$1" ] || return 0
  if [ "$(stat -Lc %s "$1")" -le 65536 ] && { [ ! -s "$1" ] || grep -qI '' "$1"; }; then
    print_section "text $1" && stat -Lc %a "$1" && cat "$1"
  else
    print_section "binary $1" && stat -Lc %a "$1" && file_sha256 "$1"
  fi
}

unit=$(systemctl show -p FragmentPath -p DropInPaths -p EnvironmentFiles "$KUBELET_UNIT" 2> /dev/null || :)
print_section unit
echo "$unit"
for path in $(echo "$unit" | cut -d= -f2-) "$CNI_CONFIG_DIR"/*.template "$CNI_CONFIG_DIR"/*.conf* "$CNI_CONFIG_DIR"/*.json; do
  case $path in /*) show "$path" ;; esac
done
each_line "$PATHS" | while read -r wanted; do
  show "$wanted"
  for inner in "$wanted"/*; do show "$inner"; done
done

for path in /etc/systemd/system/*.timer; do
  if [ ! -f "$path" ] || ! systemctl -q is-enabled "${path##*/}"; then continue; fi
  service=${path%.timer}.service
  script=$(sed -n 's|^ExecStart=[-+!@]*\(/[^ ]*\).*|\1|p' "$service" 2> /dev/null | head -n 1)
  [ "$(head -c 2 "$script" 2> /dev/null)" = '#!' ] || script=
  print_section "timer ${path##*/}"
  printf '%s\n' "$path" "$service" "$script"
  for file in "$path" "$service" "$script"; do show "$file"; done
done

print_section binaries
for name in kubelet kubeadm kubectl crictl; do
  command -v "$name" || :
  for directory in /usr/local/bin /usr/bin /opt/bin; do [ ! -x "$directory/$name" ] || echo "$directory/$name"; done
done
print_section cni-plugins
for path in "$CNI_PLUGIN_DIR"/*; do [ ! -x "$path" ] || echo "${path##*/}"; done

saved=$(for file in /etc/sysctl.d/*.conf /etc/sysctl.conf; do [ ! -f "$file" ] || { cat "$file" && echo; }; done |
  sed -n 's/^[[:space:]]*-\?\([a-z][A-Za-z0-9_.-]*\)[[:space:]]*=[[:space:]]*/\1=/p')
print_section saved-sysctls
echo "$saved"
print_section live-sysctls
each_line "$(echo "$saved" | cut -d= -f1 && echo "$SYSCTLS")" | sort -u | while read -r key; do
  path=$(sysctl_path "$key")
  if [ ! -f "$path" ] || ! value=$(cat "$path" 2> /dev/null); then continue; fi
  if [ -w "$path" ]; then echo "$key=rw $value"; else echo "$key=ro $value"; fi
done

saved=$(for file in /etc/modules-load.d/*.conf; do [ ! -f "$file" ] || { cat "$file" && echo; }; done | grep -x '[A-Za-z0-9_-]\+' || :)
print_section saved-modules
echo "$saved"
print_section modules
each_line "$(echo "$saved" && echo "$MODULES")" | sort -u | while read -r name; do
  if [ -d "/sys/module/$(echo "$name" | tr - _)" ]; then
    echo "$name=loaded"
  elif modprobe -nq -- "$name" 2> /dev/null; then
    echo "$name=available"
  fi
done

print_section systemd-cgroup
containerd config dump 2> /dev/null | sed -n 's/^ *SystemdCgroup = //p' | head -n 1
[ ! -e /run/systemd/resolve/resolv.conf ] || print_section resolved
