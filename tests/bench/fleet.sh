# shellcheck shell=bash disable=SC2154
# One real sshd that answers for every host, and another as their bastion, in a network that has only loopback.

start_fleet() {
  export HOME=$work/home
  mkdir -p "$HOME/.ssh" "$work/theirs"
  ip link set lo up
  mount -t tmpfs tmpfs /run && mkdir /run/sshd
  ssh-keygen -q -t ed25519 -N '' -f "$work/host-key"
  ssh-keygen -q -t ed25519 -N '' -f "$HOME/.ssh/id_ed25519"
  printf '%s\n' "HostKey $work/host-key" "AuthorizedKeysFile $HOME/.ssh/id_ed25519.pub" 'PermitRootLogin yes' 'StrictModes no' \
    'UsePAM no' 'PidFile none' "SetEnv HOME=$work/theirs" 'Subsystem sftp internal-sftp' > "$work/sshd_config"
  # It stands for many, each with a MaxStartups of its own. The bastion has the defaults.
  /usr/sbin/sshd -f "$work/sshd_config" -p 2222 -o MaxStartups=2000
  /usr/sbin/sshd -f "$work/sshd_config" -p 2200
  echo "[127.0.0.1]:2200 $(cat "$work/host-key.pub")" > "$work/bastion-key"
  printf '%s\n' "UserKnownHostsFile $HOME/.ssh/known_hosts" "IdentityFile $HOME/.ssh/id_ed25519" > "$HOME/.ssh/config"
}

# write_inventory HOSTS: each has an address, a lock and a folder of its own.
write_inventory() {
  seq "$1" | awk -v work="$work" -v net="${net:-127.2}" 'BEGIN { print "[all:vars]\nansible_user=root\nansible_port=2222\n[fleet]" }
    { printf "h%d ansible_host=%s.%d.%d runbook_host_dir=%s/theirs/h%d\n", $1, net, $1 / 200, $1 % 200 + 1, work, $1 }' > "$work/hosts.ini"
  [ -e "$work/bastion-key" ] || return 0
  sed -n "s|.*ansible_host=\([^ ]*\).*|[\1]:2222 $(cat "$work/host-key.pub")|p" "$work/hosts.ini" |
    cat - "$work/bastion-key" > "$HOME/.ssh/known_hosts"
}

# write_runbook STEPS [END]: changing steps with an undo. END follows each command but the first.
write_runbook() {
  seq "$1" | awk -v file="$work/out/{{ inventory_hostname }}" -v end="${2:-}" 'BEGIN { print "version: 1\nname: job\nsteps:" }
    { printf "- {id: s%d, hosts: fleet, run: \"echo %d >> %s%s\", undo: {run: \"sed -i /^%d$/d %s\"}}\n", $1, $1, file, ($1 > 1 ? end : ""), $1, file }' \
    > "$work/job.yaml"
}
