# Prints how the controller-manager runs on this host.
print_file manifest "$(manifest_of "$POD")"
! manifest_is_enabled "$POD" || print_section enabled
! manifest_is_enabled kube-apiserver || print_section api
! pod_runs "$POD" || print_section running
[ ! -e "/etc/systemd/system/$UNIT" ] || print_section unit
! systemctl -q is-active "$UNIT" || print_section active
! PATH=$UNIT_PATH command -v rbd > /dev/null || print_section rbd
