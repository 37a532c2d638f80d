# Puts the staged data in the place of the member's, which goes to $KEPT. Standard input is etcd's new settings.
settings=$(disabled_manifest etcd)
staged=$STAGING/restored/member
marker=$STATE/restores/unfinished

require_etcd_disabled
# `vacated` says that `member` no longer holds the old data, so a try that a reboot cut short can be told from none.
if [ ! -e "$STAGING/vacated" ]; then
  [ -d "$staged" ] || fail_with "this run has no staged etcd data"
  [ ! -e "$ETCD_DATA/member" ] || mv -T "$ETCD_DATA/member" "$KEPT"
  : > "$STAGING/vacated"
fi
[ ! -e "$staged" ] || mv -T "$staged" "$ETCD_DATA/member"

copy_aside "$settings"
replace_content "$settings"
mkdir -p "${marker%/*}"
grep -qsxF "$RUN" "$marker" || copy_aside "$marker"
echo "$RUN" | replace_content "$marker"
sync "$ETCD_DATA" "$STAGING" "$STAGING/restored" "${settings%/*}" 2> /dev/null || sync
[ ! -e "$KEPT" ] || echo "$KEPT"
