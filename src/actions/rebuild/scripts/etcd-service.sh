# Installs etcd as a service that cannot start yet, with certificates from the CA that is in place.
work=$(mktemp -d -p /run)
trap 'rm -rf "$work"' EXIT
cd "$work" || exit
issue_etcd_certificates
chmod 700 "${CA%/*}"
for file in *; do put_file "${CA%/*}/$file" 640 < "$file"; done

printf %s "$UNIT_TEXT" | put_file "/etc/systemd/system/$ETCD_UNIT.service" 644
systemctl daemon-reload
systemctl -q enable "$ETCD_UNIT"
printf %s "$SETTINGS" | put_file "$DISABLED_ETCD_ENV_FILE" 640
