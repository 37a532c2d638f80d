# shellcheck shell=bash disable=SC2154
# The parts that run on the default lab. Each side gets a fresh lab for a backup, a replacement and a restore, in that order.

lab=$here/../lab/bin/lab
lab() { "$lab" "$@"; }

# apply_on_lab NAME RUNBOOK FLAG...
apply_on_lab() {
  timed "$1" "$lab" run "$runbook" apply "${@:2}" -i "$(lab path)/inventory.ini" --state-dir "$work/state" --yes
  [ -z "${VERBOSE:-}" ] || cat "$work/log"
  rm -r "$work/state"
}

# report_pair WORK SIZE
report_pair() {
  report "bare $1$2"
  report "$1$2" "$(against "$1$2" "bare $1$2")"
}

part_lab() {
  for _ in $(seq "$rounds"); do
    lab up default
    replace_by_script 'bare replace'
    restore_by_script 'bare restore'
    lab up default
    replace_by_runbook replace
    restore_by_runbook restore
    lab up default
    replace_from_afar 'replace at 100 ms' 0.1
  done
  lab down
  report_pair replace ''
  report 'replace at 100 ms' "$(against 'replace at 100 ms' replace)"
  report_pair restore ''
  report 'restore, whole'
}

# fill_disks MB: the lab's disks with that much data in etcd go to $work/disks.
fill_disks() {
  rm -rf "$work/disks"
  lab up default
  lab run python3 -B "$here/fill.py" "$(lab address cp1)" "$(lab path)/hosts/cp1/rootfs/etc/kubernetes/pki/etcd" "$1"
  echo "$1 MB of values make a database of $(($(lab etcd cp1 endpoint status -w json | jq '.[0].Status.dbSize') / 1000000)) MB"
  lab keep "$work/disks"
}

# What the copying has left to write must not slow the first command down.
boot_filled() { LAB_DISKS=$work/disks lab up default && sync; }

# run_runbooks MB
run_runbooks() {
  boot_filled
  back_up_by_runbook "backup, $1 MB" "$1"
  replace_by_runbook "replace, $1 MB"
  restore_by_runbook "restore, $1 MB"
}

part_data() {
  # These megabytes of values make a database of 2 GB, which is just within etcd's default quota.
  local whole=1850 tenth=185 name
  fill_disks $whole
  for _ in $(seq "$rounds"); do
    boot_filled
    back_up_by_script "bare backup, $whole MB"
    replace_by_script "bare replace, $whole MB"
    restore_by_script "bare restore, $whole MB"
    run_runbooks $whole
  done
  for name in backup replace restore; do report_pair $name ", $whole MB"; done
  fill_disks $tenth
  run_runbooks $tenth
  lab down
  for name in backup replace restore; do
    report "$name, $tenth MB" "the whole takes $(against "$name, $whole MB" "$name, $tenth MB")"
  done
}
