# Prints each file of kubelet's unit that has an allow-list.
for path in "/etc/systemd/system/$KUBELET_UNIT.service" "/etc/systemd/system/$KUBELET_UNIT.service.d"/*.conf; do
  ! grep -qs '^[[:space:]]*IPAddressAllow=.' "$path" || print_file "$path" "$path"
done
