[ "$(unit_property "$UNIT" NeedDaemonReload)" != yes ] || systemctl daemon-reload
systemctl reset-failed -- "$UNIT" 2> /dev/null || :
systemctl "$VERB" -- "$UNIT" || :
require_unit_up "$UNIT"
