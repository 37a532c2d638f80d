# Serves a snapshot through an etcd and an API server of their own, for as long as standard input brings dots.
# Before the dots, it brings each of $UPLOADS, which are lines of a name, a length and a hash.
umask 077
work=$STATE/scratch-$NAME
mkdir -p "$work"
# shellcheck disable=SC2317,SC2329 # It is the trap's.
clean_up() {
  rm -rf "$work"
  rmdir "$STATE" 2> /dev/null || :
}
trap clean_up EXIT
trap 'exit 143' HUP INT TERM PIPE
# Every process here inherits the lock. Once the last has ended, however that came, the directory is removed.
exec 9< "$work"
flock 9
setsid flock "$work" rm -rf "$work" 9<&- < /dev/null > /dev/null 2>&1 &
# A power failure leaves one behind.
find "$STATE" -maxdepth 1 -name 'scratch-*' -mmin +1 -exec flock -n {} rm -rf {} \;
cd "$work" || exit

for upload in $(printf '%s\n' "$UPLOADS" | tr ' ' :); do
  name=${upload%%:*}
  length=${upload#*:}
  timeout 7200 head -c "${length%:*}" > "$name"
  [ "$(file_sha256 "$name")" = "${upload##*:}" ] || fail_with "the upload of $name is incomplete"
done

# Removing a pulled image could take the tags of one that is in use, so that is left to kubelet.
require_image() {
  find_image "$1" > /dev/null && return
  pull_image "$1" > pull.log 2>&1 < /dev/null || fail_with "the image $1 is missing, and cannot be pulled: $(tail -n 1 pull.log)"
}

# fetch SOURCE PROGRAM: the source is a directory, or an image. Without one, the program was uploaded.
fetch() {
  case $1 in
    '') [ -e "$2" ] ;;
    /*) cp "$1/$2" "$2" ;;
    *) copy_from_image "$1" "/usr/local/bin/$2" "$work/$2" < /dev/null ;;
  esac 2> fetch.log && chmod 700 "$2"
}

for source in "$ETCD_SOURCE" "$TOOL_SOURCE" "$API_IMAGE"; do
  case $source in '' | /*) ;; *) require_image "$source" ;; esac
done
fetch "$ETCD_SOURCE" etcd || fail_with "etcd cannot be copied: $(cat fetch.log)"
fetch "$API_IMAGE" kube-apiserver || fail_with "kube-apiserver cannot be copied: $(cat fetch.log)"
tool=etcdutl
fetch "$TOOL_SOURCE" "$tool" || { tool=etcdctl && fetch "$TOOL_SOURCE" "$tool"; } ||
  fail_with "etcd's tools cannot be copied: $(cat fetch.log)"
nice "./$tool" snapshot restore snapshot.db --data-dir data > restore.log 2>&1 < /dev/null || fail_with "$(tail -n 3 restore.log)"
rm snapshot.db
[ -z "$HAS_ALARM" ] || fetch "$ETCD_SOURCE" etcdctl || fail_with "etcdctl cannot be copied: $(cat fetch.log)"

# Under these names, nobody takes them for the cluster's own.
mv etcd scratch-etcd
mv kube-apiserver scratch-api
printf %s "$CERTIFICATE" > tls.crt
printf %s "$KEY" > tls.key
printf %s "$ENCRYPTION" > encryption.yaml
printf '%s\n' "$API_FLAGS" > flags
printf %s "$SERVE" > serve.sh
nice unshare --pid --fork --mount-proc sh serve.sh "$LISTENER" "$PROXY" "$PORT"
