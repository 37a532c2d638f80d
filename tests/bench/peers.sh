# shellcheck shell=bash disable=SC2154
# The same job for the other tools. Each `with_` function takes the counts of hosts and steps.

install_peers() {
  [ ! -x "$peers/bin/pyinfra" ] || return 0
  python3 -m venv "$peers" || { apt-get install -qqy python3-venv && python3 -m venv "$peers"; }
  "$peers/bin/pip" install -q 'ansible-core==2.19.*' 'mitogen==0.3.*' 'pyinfra==3.10.*'
}

write_peers_jobs() {
  {
    printf -- '- hosts: fleet\n  gather_facts: false\n  tasks:\n'
    seq -f "  - shell: echo %g >> $work/out/{{ inventory_hostname }}" "$2"
  } > "$work/play.yml"
  printf '%s\n' '[defaults]' 'forks = 50' "interpreter_python = $peers/bin/python" "remote_tmp = $work/theirs/tmp" \
    "strategy_plugins = $(echo "$peers"/lib/python*/site-packages/ansible_mitogen/plugins/strategy)" '[ssh_connection]' \
    'pipelining = true' "ssh_args = -F $HOME/.ssh/config -o ControlMaster=auto -o ControlPersist=60s" \
    "control_path_dir = /run/ansible" > "$work/ansible.cfg"
  {
    printf 'from pyinfra import host\nfrom pyinfra.operations import server\n'
    seq -f "server.shell(commands=[f'echo %g >> $work/out/{host.name}'])" "$2"
  } > "$work/deploy.py"
  {
    echo 'fleet = ['
    sed -n "s|^\(h[0-9]*\) ansible_host=\([^ ]*\).*|('\1', {'ssh_hostname': '\2', 'ssh_port': 2222, 'ssh_user': 'root'}),|p" "$work/hosts.ini"
    echo ']'
  } > "$work/fleet.py"
}

# Each run makes its own connections.
playbook() {
  ANSIBLE_CONFIG=$work/ansible.cfg job "$@" "$peers/bin/ansible-playbook" -i "$work/hosts.ini" "$work/play.yml"
  rm -rf /run/ansible
}
with_ansible() { playbook ansible "$@"; }
with_mitogen() { ANSIBLE_STRATEGY=mitogen_linear playbook mitogen "$@"; }
with_pyinfra() { job pyinfra "$@" "$peers/bin/pyinfra" -y "$work/fleet.py" "$work/deploy.py"; }

# The floor: one connection a host with all commands at once, no order between hosts, no lock and no record.
with_ssh() {
  local host address
  sed -n 's/^\(h[0-9]*\) ansible_host=\([^ ]*\).*/\1 \2/p' "$work/hosts.ini" | while read -r host address; do
    echo "ssh -F $HOME/.ssh/config -o KexAlgorithms=curve25519-sha256 -p 2222 root@$address '$(seq -s '; ' -f "echo %g >> $work/out/$host" "$2")' &"
  done > "$work/floor.sh"
  echo wait >> "$work/floor.sh"
  job ssh "$@" sh "$work/floor.sh"
}
