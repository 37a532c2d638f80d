# Standard input is the member's settings. The host's inputs are the donor's, whose layout it takes.
printf %s "$UNIT_TEXT" | put_file "/etc/systemd/system/$ETCD_UNIT.service" 644
[ -d "$ETCD_DATA" ] || install -d -m 700 "$ETCD_DATA"
put_file "$ETCD_ENV_FILE" 640
systemctl daemon-reload
systemctl -q enable "$ETCD_UNIT"
start_pods etcd
