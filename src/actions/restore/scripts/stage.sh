# shellcheck shell=sh disable=SC2154
# Makes $staging/restored/member from $staging/source.db or, if $replay is set, from the member's own files.
find_image
umask 077
mkdir -p "$staging"
rm -rf "$staging/restored" "$staging/copy"
source=$inside/source.db log=$staging/log

# The database lags the log, so etcd itself replays a copy, alone and cut off from the network.
if [ -n "$replay" ]; then
  mkdir "$staging/copy"
  cp -RH "$data/member" "$staging/copy/member"
  : > "$log"
  exec_in_image etcd --data-dir "$inside/copy" --force-new-cluster --quota-backend-bytes=-1 \
    --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379 \
    --listen-peer-urls http://127.0.0.1:2380 > "$log" 2>&1 &
  until grep -q 'ready to serve client requests' "$log"; do
    kill -s 0 $! 2> /dev/null || { tail -n 5 "$log" >&2 && exit 1; }
    sleep 0.1
  done
  kill $!
  wait $! || :
  source=$inside/copy/member/snap/db
fi

set -- snapshot restore "$source" --data-dir "$inside/restored" --name "$member" --initial-cluster "$member=$peer_url" \
  --initial-advertise-peer-urls "$peer_url" --initial-cluster-token "$token"
[ -z "$replay" ] || set -- "$@" --skip-hash-check
[ "$bump" = 0 ] || set -- "$@" --bump-revision "$bump" --mark-compacted

# etcd 3.4 has only etcdctl, and from 3.6 only etcdutl restores.
(exec_in_image etcdutl "$@") > "$log" 2>&1 ||
  { grep -q 'executable file.* not found' "$log" && (exec_in_image etcdctl "$@") > "$log" 2>&1; } ||
  { tail -n 5 "$log" >&2 && exit 1; }

chown -R "$(stat -Lc %u:%g "$data")" "$staging/restored"
rm -rf "$staging/copy" "$staging/source.db"
find "$staging" -exec sync {} + 2> /dev/null || sync
