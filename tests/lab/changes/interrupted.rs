//! Each of these runbooks is killed in every step that changes something, and fails once in every step that can be undone.

use std::collections::BTreeSet;
use std::time::Duration;

use super::{address, boot, ca, control_planes, encryption, reconfigure};
use crate::failing::{arguments, cluster_state, fail_each_step};
use crate::harness::Lab;
use crate::support::Watched;

/// `SOAK_PROFILES=small` restarts one control-plane node in place of three.
fn profile() -> String {
    std::env::var("SOAK_PROFILES").unwrap_or("haproxy".to_owned())
}

fn kill_in_each_step(cluster: &Lab, runbook: &str, params: &[&str]) {
    let mut killed = BTreeSet::new();
    let mut running = Watched::start(&mut cluster.apply(runbook, params));
    while let Some(step) = running.reach_a_change(|step| !killed.contains(step)) {
        // Some kills come before the step's job has reached the host, and some while it runs.
        std::thread::sleep(Duration::from_millis(if killed.len() % 2 == 0 { 1500 } else { 0 }));
        let stopped = running.kill();
        eprintln!("{runbook} was killed in {step}");
        killed.insert(step);
        if stopped.stdout.contains(r#""outcome":"succeeded""#) {
            return;
        }
        running = Watched::start(&mut cluster.command(&["resume", "--yes"]));
    }
    running.finish().exits(0);
    assert!(!killed.is_empty());
}

fn fail_and_kill(cluster: &Lab, runbook: &str, params: &[&str]) {
    let hosts = [control_planes(), vec!["w1".to_owned()]].concat();
    let hosts = Vec::from_iter(hosts.iter().map(String::as_str));
    let inventory = cluster.inventory();
    fail_each_step(cluster, runbook, &arguments(&inventory, params), || cluster_state(cluster, "cp1", &hosts));
    kill_in_each_step(cluster, runbook, params);
    cluster.assert_healthy();
}

#[test]
#[ignore = "slow: make soak"]
fn slow_reconfigure() {
    let cluster = boot(&profile());
    reconfigure::write_the_policy("cp1");
    fail_and_kill(&cluster, "reconfigure", &[&reconfigure::patch(&cluster, reconfigure::AUDIT), "add_san=api.example"]);
    reconfigure::assert_audits(&control_planes());
}

#[test]
#[ignore = "slow: make soak"]
fn slow_repoint_endpoint() {
    let cluster = boot(&profile());
    fail_and_kill(&cluster, "repoint-endpoint", &[&reconfigure::add_an_endpoint()]);
    reconfigure::assert_repointed();
}

#[test]
#[ignore = "slow: make soak"]
fn slow_change_address() {
    let cluster = boot(&profile());
    let host = control_planes().pop().unwrap();
    address::add_address(&cluster, &host, "cp8");
    fail_and_kill(&cluster, address::RUNBOOK, &[&format!("node={host}")]);
    address::assert_moved("cp1", &host, "cp8");
}

#[test]
#[ignore = "slow: make soak"]
fn slow_rotate_encryption_key() {
    let cluster = boot(&profile());
    encryption::create_a_secret();
    for key in ["key1", "key2"] {
        fail_and_kill(&cluster, encryption::RUNBOOK, &[]);
        encryption::assert_all_under(key);
    }
}

#[test]
#[ignore = "slow: make soak"]
fn slow_rotate_ca() {
    let cluster = boot(&profile());
    ca::steal_credentials();
    fail_and_kill(&cluster, ca::RUNBOOK, &["wait=false"]);
    ca::assert_old_credentials_are_refused();
}
