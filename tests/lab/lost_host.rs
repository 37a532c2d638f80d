//! The new host dies during replace-master, and the printed commands lead to a healthy cluster with another.

use serde_json::json;

use crate::harness::{Lab, address, items, lab, power, try_kubectl};
use crate::judge::assert_serves;
use crate::support::{Ran, Watched, run};

/// The steps that run for a dead first node, from the first change to the last that needs the new host.
const STEPS: [&str; 16] = [
    "snapshot",
    "prepare/ports",
    "prepare/setup",
    "clients/repoint_cluster",
    "clients/repoint_hosts",
    "preflight",
    "retire/move_leader",
    "retire/remove_member",
    "retire/inventory",
    "retire/reset",
    "retire/remove_node",
    "admit/join",
    "introduce/lists",
    "introduce/prove_write",
    "prove_etcd",
    "prove_nodes",
];

/// A host that dies this early may end the run with nothing changed, and then there is no run to abandon.
const BEFORE_THE_FIRST_CHANGE: [&str; 3] = ["snapshot", "prepare/ports", "prepare/setup"];

fn obey(cluster: &Lab, said: &Ran, verb: &str) -> Ran {
    let said = said.all();
    let command = said.lines().rev().find_map(|line| Some(&line[line.find(&format!("runbook {verb} "))?..]));
    let command = command.unwrap_or_else(|| panic!("no `{verb}` is printed:\n{said}")).replace("HOST", "cp5");
    cluster.obey(&json!({"command": command}), &[])
}

fn lose_the_new_host(cluster: &Lab, event: &str, step: &str) {
    lab(&["rebuild", "cp5"]).exits(0);
    let inventory = std::fs::read_to_string(cluster.inventory()).unwrap();
    std::fs::write(
        cluster.inventory(),
        inventory.replace("[spare]\n", &format!("[spare]\ncp5 ansible_host={}\n", address("cp5"))),
    )
    .unwrap();
    power("stop", &["cp1"]);

    let mut applying = Watched::start(cluster.replace("apply", "cp1", "cp4").args(["--reconnect-for", "1s"]));
    applying.reach(event, step);
    power("stop", &["cp4"]);
    let stopped = applying.finish();
    run(&mut cluster.apply("etcd-backup", &[])).exits(0);

    if BEFORE_THE_FIRST_CHANGE.contains(&step) && stopped.code == Some(3) {
        stopped.says(&["Nothing was changed"]);
        run(&mut cluster.replace("apply", "cp1", "cp5")).exits(0);
    } else {
        let abandoned = obey(cluster, &stopped.exits(4), "abandon").exits(0);
        for arguments in abandoned.all().lines().filter_map(|line| line.trim().strip_prefix("kubectl ")) {
            // The step may have got as far as the deletion.
            try_kubectl("cp2", arguments);
        }
        obey(cluster, &abandoned, "apply").exits(0);
    }
    assert_serves(&["cp2", "cp3", "cp5"], &["w1"]);
    assert_eq!(items("cp5", "nodes").len(), 4);
    cluster.assert_healthy();
    eprintln!("the new host was lost at {step}, and the cluster is healthy");
}

pub fn lose_the_new_host_once_it_has_joined(cluster: &Lab) {
    lose_the_new_host(cluster, "step_finished", "admit/join");
}

#[test]
#[ignore = "slow: make soak"]
fn slow_the_new_host_dies_at_each_step() {
    let only = std::env::var("SOAK_STEPS").unwrap_or(STEPS.join(","));
    only.split(',').for_each(|step| lose_the_new_host(&Lab::up("default"), "step_started", step));
}
