//! Too slow for CI: `make soak`.

use crate::failing::used_by;
use crate::harness::{Lab, etcdctl, sh, wrap_kubeadm};
use crate::judge::Before;
use crate::support::{RUNBOOK, run};
use crate::survive::{Mishap, Rotation};

/// Each step of replace-master that writes, and whether it has work only with the old node alive.
const STEPS: [(&str, bool); 16] = [
    ("snapshot", false),
    ("prepare/ports", false),
    ("prepare/setup", false),
    ("clients/repoint_cluster", false),
    ("clients/repoint_hosts", false),
    ("preflight", false),
    ("retire/move_leader", true),
    ("retire/drain", true),
    ("retire/remove_member", false),
    ("retire/inventory", false),
    ("retire/reset", true),
    ("retire/remove_node", false),
    ("restart_proxy", false),
    ("admit/join", false),
    ("introduce/prove_write", false),
    ("credentials", true),
];

fn survive_all(mishaps: impl IntoIterator<Item = (Mishap, bool)>) {
    let mut rotation = Rotation::new();
    for (count, (mishap, alive)) in mishaps.into_iter().enumerate() {
        rotation.survive(mishap, alive, |_| {});
        eprintln!("survived {}: {mishap:?}, old node {}", count + 1, if alive { "alive" } else { "dead" });
    }
}

/// The ids of a built-in runbook's steps that write, those of the parts that it uses included.
pub fn steps_that_write(runbook: &str) -> Vec<String> {
    let shown = run(std::process::Command::new(RUNBOOK).args(["show", runbook, "--output", "json"])).json();
    let ids = |step: &serde_json::Value| match (step["id"].as_str().unwrap(), step["action"].as_str().unwrap()) {
        (id, "use") => steps_that_write(&used_by(runbook, id)).iter().map(|inner| format!("{id}/{inner}")).collect(),
        (id, _) => Vec::from_iter((step["effect"] != "read_only").then(|| id.to_owned())),
    };
    shown["steps"].as_array().unwrap().iter().flat_map(ids).collect()
}

#[test]
fn the_soak_covers_every_step_that_writes() {
    let elsewhere = [
        &crate::sizes::GROWING_STEPS[..],
        &crate::external::STEPS,
        &crate::external::GROWING_STEPS,
        &crate::floating::STEPS,
        &crate::kubespray::STEPS,
        &crate::kubespray::OTHER_STEPS,
    ]
    .concat();
    let mut steps = steps_that_write("replace-master");
    assert!(elsewhere.iter().all(|step| steps.contains(&(*step).to_owned())), "{elsewhere:?} are not all in {steps:?}");
    steps.retain(|step| !elsewhere.contains(&step.as_str()));
    assert_eq!(steps, STEPS.map(|(step, _)| step));
}

#[test]
#[ignore = "slow: make soak"]
fn slow_kills_inside_every_step() {
    survive_all(
        STEPS
            .into_iter()
            .enumerate()
            .map(|(index, (step, alive))| (Mishap::KillInside(step, 15), alive || index % 2 == 0)),
    );
}

#[test]
#[ignore = "slow: make soak"]
fn slow_kills_after_every_step() {
    survive_all(
        STEPS.into_iter().enumerate().map(|(index, (step, alive))| (Mishap::KillAfter(step), alive || index % 2 == 1)),
    );
}

#[test]
#[ignore = "slow: make soak"]
fn slow_cuts_of_the_link_at_random_moments() {
    let seed = std::env::var("SOAK_SEED")
        .map_or_else(|_| jiff::Timestamp::now().as_second().unsigned_abs(), |seed| seed.parse().unwrap());
    eprintln!("SOAK_SEED={seed}");
    let random = std::iter::successors(Some(seed), |state| {
        Some(state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407))
    });
    survive_all(
        random.skip(1).zip(0..4).map(|(state, index)| {
            (Mishap::CutLink { after: (state >> 33) % 7000, silently: index % 2 == 1 }, index < 2)
        }),
    );
}

#[test]
#[ignore = "slow: make soak"]
fn slow_a_failed_join_is_taken_out_again_and_resumed() {
    let cluster = Lab::up("default");
    let before = Before::note("cp2", "cp1");
    wrap_kubeadm("cp4", r#"/opt/kubeadm "$@" && [ "$1 $2" != "join --config" ]"#);
    run(&mut cluster.replace("apply", "cp1", "cp4")).exits(4).says(&[
        "kubeadm join failed",
        "removed cp4 from the cluster and reset it",
        "etcd has quorum: ",
    ]);
    assert_eq!(etcdctl("cp2", "member list")["members"].as_array().unwrap().len(), 2);
    sh("cp4", "mv /opt/kubeadm /usr/local/bin/");
    cluster.runbook(&["resume", "--yes"]).exits(0);
    before.assert_replaced(["cp2", "cp3", "cp4"]);
}
