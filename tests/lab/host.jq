# The OCI configuration of one lab host: systemd as process 1, kernel-wide settings read-only.
def bind($from; $to): {destination: $to, type: "bind", source: $from, options: ["bind", "rw"]};
def fresh($type; $at; $options): {destination: $at, type: $type, source: $type, options: $options};

(($capabilities | split(",")) - ["sys_time", "sys_module", "sys_rawio", "wake_alarm", "mac_admin", "mac_override"]
  | map("CAP_" + ascii_upcase)) as $granted
| {
  ociVersion: "1.0.2",
  hostname: $name,
  root: {path: "rootfs"},
  process: {
    args: ["/usr/sbin/lab-init"],
    cwd: "/",
    env: (["container=runbook-lab", "PATH=/usr/local/bin:/usr/sbin:/usr/bin"]
      + if $cgroups == "cgroup2fs" then [] else ["SYSTEMD_CGROUP_ENABLE_LEGACY_FORCE=1"] end),
    capabilities: {bounding: $granted, effective: $granted, permitted: $granted}
  },
  mounts: [
    fresh("proc"; "/proc"; []),
    fresh("sysfs"; "/sys"; ["ro"]),
    fresh("cgroup"; "/sys/fs/cgroup"; ["rw"]),
    fresh("tmpfs"; "/dev"; ["mode=755"]),
    fresh("devpts"; "/dev/pts"; ["newinstance", "ptmxmode=0666", "mode=0620", "gid=5"]),
    bind("/dev/null"; "/dev/kmsg"),
    bind($disk + "/containerd"; "/var/lib/containerd"),
    bind($disk + "/kubelet"; "/var/lib/kubelet")
  ],
  linux: {
    cgroupsPath: ("/" + $lab + "-" + $name),
    resources: {devices: [{allow: true, access: "rwm"}]},
    readonlyPaths: ["/proc/sys/kernel", "/proc/sys/vm", "/proc/sys/fs", "/proc/sysrq-trigger"],
    namespaces: [
      {type: "pid"}, {type: "mount"}, {type: "uts"}, {type: "ipc"}, {type: "cgroup"},
      {type: "network", path: ("/run/netns/" + $lab + "-" + $name)}
    ]
  }
}
