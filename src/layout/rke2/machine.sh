# Prints what a machine of a Rancher custom cluster holds.

# A variable of the system agent. Its environment files override its unit.
agent_variable() {
  {
    systemctl show -p Environment "$AGENT_UNIT" | cut -d= -f2- | tr ' ' '\n'
    for file in "/etc/default/$AGENT_UNIT" "/etc/sysconfig/$AGENT_UNIT" "/etc/systemd/system/$AGENT_UNIT.env"; do
      [ ! -f "$file" ] || { cat "$file" && echo; }
    done
  } | tr -d "\"'" | sed -n "s/^$1=//p" | tail -n 1
}

print_section hostname
uname -n
print_section addresses
host_addresses
config=$(agent_variable CATTLE_AGENT_CONFIG)
config=${config:-/etc/rancher/agent/config.yaml}
print_file cattle-id "${config%/*}/cattle-id"
connection=$(kubeconfig_value "$config" connectionInfoFile)
print_file connection "${connection:-/var/lib/rancher/agent/rancher2_connection_info.json}"
print_section strict-verify
agent_variable CATTLE_AGENT_STRICT_VERIFY
print_section has-run-as
if [ -d "$DATABASE_DIR" ] || [ -d /var/lib/rancher/rke2/server/tls ]; then
  echo rke2-server
elif [ -e /var/lib/rancher/rke2/agent/kubelet.kubeconfig ]; then
  echo rke2-agent
fi
print_file reset-flag "$DATABASE_DIR/reset-flag"
print_file password "$NODE_PASSWORD"
print_file node-id /etc/rancher/node/id
for path in /etc/rancher/rke2/config.yaml /etc/rancher/rke2/config.yaml.d/*.yaml; do print_file "$path" "$path"; done
for unit in $UNITS; do
  print_section "$unit"
  systemctl show -p LoadState -p ActiveState -p SubState -p UnitFileState "$unit"
  print_section "$unit-log"
  journalctl -q -u "$unit" -n 30 -o cat 2> /dev/null || :
done
print_section clock
date +%s
