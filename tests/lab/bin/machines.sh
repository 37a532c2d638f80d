# shellcheck shell=bash disable=SC2154
# The lab's hardware: network, disks and power. Sourced by `lab`, which sets $here, $dir, $lab and $net.

octet() {
  case $1 in
    cp[1-9]) echo "1${1#cp}" ;;
    w[1-9]) echo "2${1#w}" ;;
    lb[1-9]) echo "3${1#lb}" ;;
    e[1-9]) echo "4${1#e}" ;;
    *) echo "lab: no host can be named '$1'; use cp1-cp9, w1-w9, lb1-lb9 or e1-e9" >&2 && return 2 ;;
  esac
}
address() { local last; last=$(octet "$1") && echo "$net.$last"; }
runtime() { runc --root "$dir/runc" "$@"; }

# On cgroup v2 the host's top group cannot take a process once it has children.
on() {
  local name=$1 group=()
  shift
  [ "$(stat -fc %T /sys/fs/cgroup)" != cgroup2fs ] || group=(--cgroup init.scope)
  runtime exec "${group[@]}" "$name" "$@"
}

within() {
  local end=$((SECONDS + $1))
  shift
  until "$@" &> /dev/null; do
    ((SECONDS < end)) || { echo "lab: gave up waiting for: $*" >&2 && "$@"; return; }
    sleep 0.3
  done
}

# each FUNCTION HOST...: side by side, failing if any fails.
each() {
  local function=$1 name job jobs=()
  shift
  for name; do "$function" "$name" & jobs+=($!); done
  for job in "${jobs[@]}"; do wait "$job"; done
}

# The bridge has a namespace of its own with no way out, so no packet can leave the lab.
make_network() {
  ip netns add "$lab"
  printf 'link add br0 type bridge\naddr add %s.1/24 dev br0\nlink set br0 up\nlink set lo up\n' "$net" | ip -n "$lab" -b -
  ip netns exec "$lab" sh -c 'echo 1 > /proc/sys/net/ipv4/ip_forward'
}

plug() {
  local name=$1 ns=$lab-$1
  if [ ! -e "/run/netns/$ns" ]; then
    ip netns add "$ns"
    ip -n "$lab" link add "v$(octet "$name")" up master br0 type veth peer name eth0 netns "$ns"
    ip -n "$lab" route add "10.244.$(octet "$name").0/24" via "$(address "$name")"
    printf 'addr add %s/24 dev eth0\nlink set eth0 up\nlink set lo up\nroute add default via %s.1\n' \
      "$(address "$name")" "$net" | ip -n "$ns" -b -
  fi
  ip netns exec "$ns" sh -c 'nft flush ruleset; echo 0 > /proc/sys/net/ipv4/ip_forward'
}

# copy_disk FROM TO: image blobs and layers never change, so disks share them as hard links.
copy_disk() {
  mkdir -p "$2"
  cp -a "$1/upper" "$1/kubelet" "$2/"
  cp -al "$1/containerd" "$2/"
  (cd "$1" && find containerd -type f ! -path '*/blobs/*' ! -path '*/snapshots/*' ! -path '*/diff/*' \
    -exec cp -a --parents --remove-destination -t "$2" {} +)
}

start() {
  local name=$1 disk=$dir/hosts/$1 capabilities
  plug "$name"
  mkdir -p "$disk"/{upper,work,rootfs,containerd,kubelet}
  mount -t overlay overlay -o "lowerdir=$dir/root,upperdir=$disk/upper,workdir=$disk/work" "$disk/rootfs"
  echo "$name" > "$disk/rootfs/etc/hostname"
  printf '127.0.0.1 localhost\n%s %s\n' "$(address "$name")" "$name" > "$disk/rootfs/etc/hosts"
  chroot "$disk/rootfs" test -e /etc/ssh/ssh_host_ed25519_key ||
    ssh-keygen -q -t ed25519 -N '' -C "$name" -f "$disk/rootfs/etc/ssh/ssh_host_ed25519_key"
  capabilities=$(setpriv --dump | sed -n 's/^Capability bounding set: //p')
  jq -n --arg lab "$lab" --arg name "$name" --arg disk "$disk" --arg capabilities "$capabilities" \
    --arg cgroups "$(stat -fc %T /sys/fs/cgroup)" -f "$here/../host.jq" > "$disk/config.json"
  runtime run --detach --bundle "$disk" "$name" < /dev/null &> "$disk/log" || { cat "$disk/log" >&2 && return 1; }
  within 60 on "$name" sh -c 'ctr version && systemctl is-active ssh && { ! systemctl -q is-enabled docker || docker info; }'
}

# Pulls the power: the host then drops every packet, as a dead machine behind a switch does.
stop() {
  [ ! -e "/run/netns/$lab-$1" ] ||
    ip netns exec "$lab-$1" nft 'add table ip off; add chain ip off in { type filter hook input priority 0; policy drop; }
      add chain ip off out { type filter hook output priority 0; policy drop; }'
  [ ! -e "$dir/runc/$1" ] || within 30 runtime delete --force "$1"
  # The network namespace outlives the host, and would still answer ARP for a floating address.
  [ ! -e "/run/netns/$lab-$1" ] || [ "$1" = lb1 ] || ip -n "$lab-$1" address flush dev eth0 to "$(address lb1)"
  ! mountpoint -q "$dir/hosts/$1/rootfs" || umount "$dir/hosts/$1/rootfs"
}

# The firmware: boots each host that has ended by itself, as one does to reboot.
revive() {
  local name
  for name in $(runtime list --format json | jq -r '.[]? | select(.status == "stopped").id'); do stop "$name" && start "$name"; done
}

down() {
  local disk ns names=()
  for disk in "$dir"/hosts/*; do [ ! -d "$disk" ] || names+=("${disk##*/}"); done
  each stop "${names[@]}"
  for ns in /run/netns/"$lab"-{cp,w,lb,e}[1-9] "/run/netns/$lab"; do [ ! -e "$ns" ] || ip netns del "${ns##*/}"; done
}
