//! Runs see each other, whoever starts them and however they reach the cluster.

use crate::harness::{Lab, address, kubectl, sh};
use crate::pending::kubeconfig;
use crate::support::{Ran, Watched, eventually, run};

fn book(cluster: &Lab, name: &str, steps: &str) -> String {
    std::fs::write(cluster.home(name), format!("version: 1\nname: test\nsteps:\n{steps}")).unwrap();
    cluster.home(name)
}

fn users_exclude_each_other(cluster: &Lab) {
    sh("w1", "useradd -m -p '*' bob; cp -r ~ops/.ssh ~bob/; chown -R bob ~bob/.ssh");
    let (inventory, key) = (cluster.home("w1.ini"), cluster.dir.join("key"));
    std::fs::write(
        &inventory,
        format!("w1 ansible_host={} ansible_ssh_private_key_file={}", address("w1"), key.display()),
    )
    .unwrap();
    let slow = "- {hosts: w1, run: 'mktemp /tmp/started.XXXX; until [ -e /tmp/gate ]; do sleep 0.1; done', irreversible: true}";
    let slow = book(cluster, "slow.yaml", slow);
    let apply = |flags: &[&str]| cluster.command(&[&["apply", &slow, "-i", &inventory, "--yes"], flags].concat());
    let starts = || sh("w1", "ls /tmp | grep -c ^started || :");

    let running = Watched::start(&mut apply(&["-u", "ops"]));
    eventually("it has started", 60, || starts() == "1");
    for flags in [&["-u", "bob", "--dry-run"][..], &["-u", "ops", "-b", "--dry-run"]] {
        run(&mut apply(flags)).exits(3).says(&["holds the lock"]);
    }
    running.kill();
    sh("w1", "touch /tmp/gate");
    cluster.runbook(&["resume", "--yes", "-u", "bob"]).exits(3).says(&["no record of it for this user"]);
    cluster.runbook(&["resume", "--yes"]).exits(0);
    assert_eq!(starts(), "1");
    run(&mut apply(&["-u", "bob"])).exits(0);
}

fn ssh_and_kubeconfig_runs_exclude_each_other(cluster: &Lab) {
    let cordon = book(cluster, "cordon.yaml", "- kube.cordon: {node: w2}\n- pause: Wait\n- kube.cordon: {node: w1}");
    let (inventory, kubeconfig) = (cluster.inventory(), kubeconfig(cluster));
    let apply =
        |connection: [&str; 2]| -> Ran { cluster.runbook(&["apply", &cordon, "--yes", connection[0], connection[1]]) };
    let (over_ssh, by_kubeconfig) = (["-i", inventory.as_str()], ["--kubeconfig", kubeconfig.as_str()]);
    for (first, second) in [(over_ssh, by_kubeconfig), (by_kubeconfig, over_ssh)] {
        apply(first).exits(4);
        apply(second).exits(3).says(&["holds the lock on the Lease"]);
        run(&mut cluster.apply("etcd-backup", &[])).exits(0);
        cluster.runbook(&["rollback", "--yes"]).exits(0);
        assert_eq!(kubectl("cp1", "-n kube-system get lease runbook --ignore-not-found"), "");
    }
}

/// The newest backup holds the Lease of a run that has ended since.
fn a_restore_brings_back_no_lock(cluster: &Lab) {
    let snapshot = format!("snapshot={}", crate::backup::backups(cluster).last().unwrap().display());
    run(&mut cluster.apply(crate::restore::RESTORE, &[&snapshot, "discard_live_data=true"])).exits(0);
    assert_eq!(kubectl("cp1", "-n kube-system get lease runbook --ignore-not-found"), "");
    assert_eq!(kubectl("cp1", "get node w2 -o jsonpath={.spec.unschedulable}"), "true");
    let stored = |directory: &str| {
        crate::support::files(&cluster.state_dir().join(directory)).iter().filter(|it| it.0.ends_with(".db")).count()
    };
    assert_eq!([stored("runs"), stored("snapshots")], [0, 2]);
}

fn output_that_fills_the_disk_blocks_no_undo(cluster: &Lab) {
    sh("w2", "mkdir -p /var/lib/runbook; mount -t tmpfs -o size=64k none /var/lib/runbook");
    let steps = "  - {hosts: w2, run: seq 100000, undo: {run: touch /root/undone}}";
    cluster.apply_steps(steps).exits(1).says(&["filled the disk of /var/lib/runbook"]);
    sh("w2", "test -e /root/undone; umount /var/lib/runbook");
}

fn a_failed_command_of_a_rolling_reboot_is_corrected(cluster: &Lab) {
    run(&mut cluster.apply("rolling-reboot", &["only=w1", "command=tuoch /root/patched"])).exits(4);
    let corrected = || cluster.runbook(&["resume", "--yes", "-e", "command=touch /root/patched"]);
    crate::reboot::with_firmware(&["w1"], corrected).exits(0);
    sh("w1", "test -e /root/patched");
    assert_eq!(kubectl("cp1", "get node w1 -o jsonpath={.spec.unschedulable}"), "");
}

#[test]
#[ignore = "slow: make soak"]
fn slow_runs_exclude_each_other_and_none_is_stuck() {
    let cluster = Lab::up("small");
    users_exclude_each_other(&cluster);
    output_that_fills_the_disk_blocks_no_undo(&cluster);
    a_failed_command_of_a_rolling_reboot_is_corrected(&cluster);
    ssh_and_kubeconfig_runs_exclude_each_other(&cluster);
    a_restore_brings_back_no_lock(&cluster);
}
