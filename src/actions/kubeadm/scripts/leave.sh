# Ends what a host that has left would go on doing for the cluster. $FLOATING are the endpoint's addresses.
! systemctl -q is-enabled "$RENEWAL_TIMER" 2> /dev/null || systemctl -q disable --now "$RENEWAL_TIMER"

# Prints `ADDRESS/PREFIX dev INTERFACE` for each of those that the host holds.
held_addresses() {
  for wanted in $FLOATING; do
    ip -o address show | awk -v wanted="$wanted/" 'index($4, wanted) == 1 { print $4, "dev", $2 }'
  done
}

# keepalived would take the address again whenever it wins an election.
for address in $FLOATING; do
  if systemctl -q is-active keepalived 2> /dev/null && grep -qrswF "$address" /etc/keepalived; then
    systemctl -q disable --now keepalived
  fi
done
held_addresses | xargs -rL 1 ip address delete
[ -z "$(held_addresses)" ] || fail_with "the host still has the floating IP $(held_addresses)"
