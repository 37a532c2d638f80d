# What any host can be asked.

has_command() { command -v "$1" > /dev/null; }

host_addresses() { ip -o addr show 2> /dev/null | awk '{ sub("/.*", "", $4); print $4 }'; }

# The address from which this host reaches that one.
source_address() { ip route get "$1" 2> /dev/null | sed -n 's/.* src \([^ ]*\).*/\1/p'; }

port_is_open() { grep -qs ":$(printf %04X "$1") [0-9A-F]*:0000 0A" /proc/net/tcp /proc/net/tcp6; }

port_is_free() { ! port_is_open "$1"; }

# How many resets this host's TCP has sent. Those that a firewall sends are not counted.
tcp_resets() {
  awk '$1 == "Tcp:" { if (column) print $column; else for (i = 1; i <= NF; i++) if ($i == "OutRsts") column = i }' /proc/net/snmp
}

socket_is_open() { grep -q " \(/var\)\?${1#/var}\$" /proc/net/unix; }

# The directory itself, or its nearest parent that exists.
existing_directory() (
  directory=$1
  while [ ! -d "$directory" ]; do directory=$(dirname "$directory"); done
  echo "$directory"
)

free_kib() { df -Pk "$(existing_directory "$1")" | awk 'NR == 2 { print $4 }'; }

file_sha256() { sha256sum < "$1" | cut -c1-64; }

# A minimal host has no cmp.
same_content() { [ -r "$1" ] && [ -r "$2" ] && [ "$(file_sha256 "$1")" = "$(file_sha256 "$2")" ]; }

# retry_for SECONDS COMMAND...: repeats the command until it succeeds.
retry_for() (
  end=$(($(date +%s) + $1))
  shift
  until "$@"; do
    [ "$(date +%s)" -lt "$end" ] || exit 1
    sleep 0.2
  done
)

# await_end PROCESS...
await_end() (
  for process; do
    while grep -qs . "/proc/$process/mountinfo"; do sleep 0.1; done
  done
)
