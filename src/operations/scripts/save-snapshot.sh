# Saves a snapshot of this host's member as $DIRECTORY/$NAME, and copies it to standard output. A relative $DIRECTORY is
# in $STATE. The last line of standard error is the file's path.
case $DIRECTORY in /*) directory=$DIRECTORY ;; *) directory=$STATE/$DIRECTORY ;; esac

# Anybody can start a process that looks like etcd, but only the member has its database open.
is_member() {
  for descriptor in "/proc/$1"/fd/*; do
    # shellcheck disable=SC3013
    if [ "$descriptor" -ef "$ETCD_DATA/member/snap/db" ]; then return; fi
  done
  false
}

# Stock hosts have no etcd tools, but a static etcdctl lies beside the running etcd, in a container too.
etcdctl=''
for process in $(pod_processes etcd); do
  is_member "$process" || continue
  program=$(readlink "/proc/$process/exe") || continue
  case $program in */etcd) etcdctl=/proc/$process/root${program}ctl ;; esac
done
[ -x "$etcdctl" ] || fail_with "no etcdctl lies beside the running etcd"

# etcdctl refuses a flag that the environment also sets.
ask_member() { env -i "$etcdctl" --endpoints "$URL" --cacert "$CA" --cert "$CERTIFICATE" --key "$KEY" "$@" >&2; }

umask 077
mkdir -p "$directory"
file=$directory/$NAME
draft=$file.partial.$$
trap 'rm -f "$draft" "$draft.part"' EXIT
trap 'exit 143' HUP TERM PIPE
# `snapshot save` would try a refused certificate again until its time is up.
ask_member --command-timeout 2s endpoint status
ask_member --command-timeout "${SECONDS_ALLOWED}s" snapshot save "$draft"
cat "$draft"
mv "$draft" "$file"
sync "$file" 2> /dev/null || :
echo "$file" >&2
