# shellcheck shell=bash disable=SC2154
# What the lab needs of this machine. Sourced by `lab`, which sets $dir and $hosts.

missing_programs() {
  local program
  for program in runc ip nft jq mmdebstrap ssh-keygen nsenter setpriv curl; do
    command -v $program > /dev/null || echo "$program is not installed; run tests/lab/setup"
  done
}

# kubelet needs these, on cgroup v1 and v2 alike.
missing_controllers() {
  local controller available
  if [ -e /sys/fs/cgroup/cgroup.controllers ]; then available=$(cat /sys/fs/cgroup/cgroup.controllers); else available=$(ls /sys/fs/cgroup); fi
  for controller in cpu cpuset memory pids; do
    grep -qw $controller <<< "$available" || echo "the cgroup controller $controller is not available under /sys/fs/cgroup"
  done
}

missing_privileges() {
  unshare --net --mount --cgroup true 2> /dev/null || echo "root cannot create namespaces here; use a virtual machine or a privileged container"
  # runc mounts an overlay for each host, whose upper directory cannot be on another overlay.
  [ "$(stat -fc %T "$dir")" != overlayfs ] || echo "$dir is on overlayfs; set LAB_DIR to a directory on a disk"
}

missing_space() {
  local disk memory needed_disk=10 needed_memory=$((512 * ${#hosts[@]}))
  [ ! -e "$dir/root" ] || needed_disk=3
  disk=$(df -BG --output=avail "$dir" | tr -dc 0-9)
  memory=$(awk '/^MemAvailable:/ {print int($2 / 1024)}' /proc/meminfo)
  ((disk >= needed_disk)) || echo "$dir has $disk GiB free, and needs $needed_disk GiB; free some space or set LAB_DIR"
  ((memory >= needed_memory)) || echo "$memory MiB of memory are available, and ${#hosts[@]} hosts need $needed_memory MiB"
}

check_requirements() {
  local missing
  mkdir -p "$dir"
  missing=$(missing_programs && missing_controllers && missing_privileges && missing_space)
  [ -z "$missing" ] || { echo "lab: ${missing//$'\n'/$'\n'lab: }" >&2 && exit 2; }
}
