# Blocks $ADDRESSES, or lifts the fence if there is none. Standard input is the script that sets the rules.
unit=runbook-etcd-fence.service
directory=/etc/runbook
[ ! -e "/etc/systemd/system/$unit" ] || systemctl -q disable --now "$unit"
if [ -z "$ADDRESSES" ]; then
  rm -f "/etc/systemd/system/$unit" "$directory"/etcd-fence.*
  rmdir "$directory" 2> /dev/null || :
  systemctl daemon-reload
  exit
fi
mkdir -p "$directory"
replace_content "$directory/etcd-fence.sh" 644
printf '%s\n' "$ADDRESSES" | replace_content "$directory/etcd-fence.addresses" 644
printf %s "$UNIT_TEXT" | replace_content "/etc/systemd/system/$unit" 644
systemctl daemon-reload
systemctl -q enable --now "$unit" || { journalctl -q -u "$unit" -n 5 -o cat >&2 || :; exit 1; }
