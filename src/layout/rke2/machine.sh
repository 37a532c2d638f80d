# Prints what a machine of a Rancher custom cluster holds.
print_section hostname
uname -n
print_section addresses
host_addresses
print_file cattle-id /etc/rancher/agent/cattle-id
print_file connection /var/lib/rancher/agent/rancher2_connection_info.json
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
