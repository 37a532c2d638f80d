# Puts the data in $KEPT back, however far the swap had come.
settings=$(disabled_manifest etcd)
staged=$STAGING/restored/member
marker=$STATE/restores/unfinished

[ -e "$STAGING/vacated" ] || [ -e "$KEPT" ] || exit 0
require_etcd_disabled
if [ -e "$STAGING/vacated" ]; then
  [ -e "$staged" ] || mv -T "$ETCD_DATA/member" "$staged"
  rm "$STAGING/vacated"
fi
[ ! -e "$KEPT" ] || mv -T "$KEPT" "$ETCD_DATA/member"

restore_copy "$settings"
! grep -qsxF "$RUN" "$marker" || rm "$marker"
restore_copy "$marker"
sync "$ETCD_DATA" "$STAGING" "$STAGING/restored" "${settings%/*}" 2> /dev/null || sync
