# shellcheck shell=bash disable=SC2154
# An encrypted backup, against etcdctl and scp.

# back_up_by_script NAME
back_up_by_script() {
  local login host
  login=(-F none -i "$(lab path)/key" -o "UserKnownHostsFile=$(lab path)/home/.ssh/known_hosts" -o KexAlgorithms=curve25519-sha256)
  host=ops@$(lab address cp1)
  cat > "$work/bare-backup" << SCRIPT
ssh ${login[*]} $host 'cd /etc/kubernetes/pki/etcd && sudo /opt/judge/etcdctl --cacert ca.crt --cert server.crt --key server.key \
  snapshot save /var/tmp/snapshot.db && sudo chown ops /var/tmp/snapshot.db'
scp ${login[*]} $host:/var/tmp/snapshot.db $work/
SCRIPT
  timed "$1" "$lab" run sh -e "$work/bare-backup"
  rm "$work/snapshot.db" && lab on cp1 rm /var/tmp/snapshot.db
}

# back_up_by_runbook NAME MB
back_up_by_runbook() {
  [ -e "$work/age.key" ] || age-keygen -o "$work/age.key" 2> /dev/null
  apply_on_lab "$1" etcd-backup -e "dir=$work/backups" -e "encrypt_to=$(age-keygen -y "$work/age.key")"
  (($(age -d -i "$work/age.key" "$work"/backups/*/snapshot.db.age | wc -c) > $2 * 1000000)) || fail 'the backup is not whole'
  rm -r "$work/backups"
}
