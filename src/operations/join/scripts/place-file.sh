# Copies $SOURCE to $FILE, whole or not at all. Only root can read the copy until it has its owner and mode.
mkdir -p "$(dirname "$FILE")"
draft=$(dirname "$FILE")/.runbook.$$
trap 'rm -f "$draft"' EXIT
rm -f "$draft"
(umask 077 && cat "$SOURCE" > "$draft")
# An account may have another id on this host, or may not exist here.
chown -- "$OWNER" "$draft" 2> /dev/null || chown "$OWNER_ID" "$draft"
chgrp -- "$GROUP" "$draft" 2> /dev/null || chgrp "$GROUP_ID" "$draft"
chmod "$MODE" "$draft"
touch -d "@$MODIFIED" "$draft"
# A runtime leaves an empty directory where a mounted file was missing.
[ ! -d "$FILE" ] || rmdir "$FILE"
mv -f "$draft" "$FILE"
