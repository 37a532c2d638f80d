# shellcheck shell=bash disable=SC2154
# Restoring quorum and taking a backup, against scripts that check nothing.

# fill_etcd MB: random values, which no compression shortens.
fill_etcd() {
  # shellcheck disable=SC2016
  lab on cp1 sh -ec 'cd /etc/kubernetes/pki/etcd; for key in $(seq "$1"); do
    head -c 1000000 /dev/urandom | /opt/judge/etcdctl --cacert ca.crt --cert server.crt --key server.key --command-timeout 60s put "/filler/$key"
  done > /dev/null' sh "$1"
}

lose_quorum() {
  lab up default
  fill_etcd "${ETCD_MB:-0}"
  lab kube cp2 create configmap precious > /dev/null
  lab stop cp1
  lab stop cp3
  while lab etcd cp2 endpoint health &> /dev/null; do sleep 0.5; done
}

# until_it_serves NAME COMMAND...: the command's time until the survivor's API server takes a write.
until_it_serves() {
  local name=$1 started=$EPOCHREALTIME job
  shift
  timed "$name" "$@" &
  job=$!
  until [ "$(lab on cp2 curl -skm 1 https://127.0.0.1:6443/readyz)" = ok ] && lab kube cp2 create configmap after &> /dev/null; do
    ((EPOCHSECONDS - ${started%.*} < 900)) || fail "the API does not serve after $name"
    sleep 0.25
  done
  awk "BEGIN { print $EPOCHREALTIME - $started }" >> "$work/$name, until the API serves.seconds"
  wait "$job"
  cp "$work/$name.kb" "$work/$name, until the API serves.kb"
  [ -z "${VERBOSE:-}" ] || cat "$work/log"
  lab kube cp2 get configmap precious > /dev/null
}

part_quorum() {
  local inside=("$here/../lab/bin/lab" run) serves='until the API serves'
  for _ in $(seq "$rounds"); do
    lose_quorum
    until_it_serves 'bare restore' "${inside[@]}" "$here/bare-restore" "$(lab path)" cp2 "$(lab address cp2)"
    lose_quorum
    until_it_serves restore "${inside[@]}" "$runbook" apply restore-etcd-quorum -i "$(lab path)/inventory.ini" -e fenced=cp1,cp3 \
      --state-dir "$work" --yes
  done
  lab down
  report "bare restore, $serves"
  report "restore, $serves" "$(against "restore, $serves" "bare restore, $serves")"
  report restore
}

measure_backups() {
  local inside=("$here/../lab/bin/lab" run) ours="backup of $1 MB" theirs="etcdctl and scp, $1 MB" login host
  login=(-F none -i "$(lab path)/key" -o "UserKnownHostsFile=$(lab path)/home/.ssh/known_hosts" -o KexAlgorithms=curve25519-sha256)
  host=ops@$(lab address cp1)
  cat > "$work/bare-backup" << SCRIPT
ssh ${login[*]} $host 'cd /etc/kubernetes/pki/etcd && sudo /opt/judge/etcdctl --cacert ca.crt --cert server.crt --key server.key \
  snapshot save /var/tmp/snapshot.db && sudo chown ops /var/tmp/snapshot.db'
scp ${login[*]} $host:/var/tmp/snapshot.db $work/backups/
SCRIPT
  for _ in $(seq "$rounds"); do
    mkdir "$work/backups"
    timed "$theirs" "${inside[@]}" sh -e "$work/bare-backup"
    timed "$ours" "${inside[@]}" "$runbook" apply etcd-backup -i "$(lab path)/inventory.ini" --state-dir "$work" --yes \
      -e "dir=$work/backups/ours" -e "encrypt_to=$(age-keygen -y "$work/age.key")"
    [ -z "${VERBOSE:-}" ] || cat "$work/log"
    (($(age -d -i "$work/age.key" "$work"/backups/ours/*/snapshot.db.age | wc -c) > $1 * 1000000)) || fail 'the backup is not whole'
    rm -r "$work/backups" && lab on cp1 rm /var/tmp/snapshot.db
  done
  report "$theirs" && report "$ours" "$(against "$ours" "$theirs")"
}

part_backup() {
  age-keygen -o "$work/age.key" 2> /dev/null
  lab up small
  fill_etcd 190
  measure_backups 190
  # With 2,000 MB of values, the database outgrows etcd's default quota.
  lab up small
  fill_etcd 1900
  measure_backups 1900
  lab down
}
