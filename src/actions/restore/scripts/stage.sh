# Makes $STAGING/restored/member from $STAGING/source.db or, with $REPLAY, from the member's own files.
# etcd runs from the member's own image or directory, and the tool that restores from $TOOL_PLACE.

# use_place 'CLIENT REFERENCE': `inside` is the staging directory as its programs see it.
use_place() {
  client=${1%% *}
  reference=${1#* }
  inside=/staging
  [ "$client" != host ] || inside=$STAGING
}

# Becomes the container's client, which passes signals on.
exec_in_place() {
  if [ "$client" = host ]; then
    [ -x "$reference/$1" ] || { echo "executable file $reference/$1 not found" && exit 127; }
    # shellcheck disable=SC2016
    exec unshare -n sh -c 'ip link set lo up && exec "$0/$@"' "$reference" "$@"
  fi
  if [ "$client" = ctr ]; then
    exec ctr -a "$(containerd_socket)" -n k8s.io run --rm --mount "type=bind,src=$STAGING,dst=/staging,options=rbind:rw" \
      "$reference" "runbook-$1-$$-$(date +%s)" "$@"
  fi
  program=$1
  shift
  exec "$client" run --rm --network none --user 0 --security-opt label=disable -v "$STAGING:/staging" \
    --entrypoint "$program" "$reference" "$@"
}

umask 077
mkdir -p "$STAGING"
rm -rf "$STAGING/restored" "$STAGING/copy"
source=source.db
log=$STAGING/log

# The database lags the log, so etcd itself replays a copy, alone and cut off from the network.
if [ -n "$REPLAY" ]; then
  found=$(find_etcd_programs)
  use_place "$found"
  mkdir "$STAGING/copy"
  cp -RH "$ETCD_DATA/member" "$STAGING/copy/member"
  : > "$log"
  exec_in_place etcd --data-dir "$inside/copy" --force-new-cluster --quota-backend-bytes=-1 \
    --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379 \
    --listen-peer-urls http://127.0.0.1:2380 > "$log" 2>&1 &
  until grep -q 'ready to serve client requests' "$log"; do
    kill -s 0 $! 2> /dev/null || { tail -n 5 "$log" >&2 || :; exit 1; }
    sleep 0.1
  done
  kill $!
  wait $! || :
  source=copy/member/snap/db
fi

use_place "$TOOL_PLACE"
set -- snapshot restore "$inside/$source" --data-dir "$inside/restored" --name "$MEMBER" \
  --initial-cluster "$MEMBER=$PEER_URL" --initial-advertise-peer-urls "$PEER_URL" --initial-cluster-token "$TOKEN"
[ -z "$REPLAY" ] || set -- "$@" --skip-hash-check
[ "$BUMP" = 0 ] || set -- "$@" --bump-revision "$BUMP" --mark-compacted

# etcd 3.4 has only etcdctl, and from 3.6 only etcdutl restores.
(exec_in_place etcdutl "$@") > "$log" 2>&1 ||
  { grep -q 'executable file.* not found' "$log" && (exec_in_place etcdctl "$@") > "$log" 2>&1; } ||
  { tail -n 5 "$log" >&2 && exit 1; }

chown -R "$(stat -Lc %u:%g "$ETCD_DATA")" "$STAGING/restored"
rm -rf "$STAGING/copy" "$STAGING/source.db" "$STAGING/etcdutl"
find "$STAGING" -exec sync {} + 2> /dev/null || sync
