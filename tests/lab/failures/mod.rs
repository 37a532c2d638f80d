//! Failures of real clusters, staged one after another. `diagnose` must name each, and its advice must lead back to health.

mod control_plane;
mod etcd;
mod node;

use serde_json::{Value, json};

use crate::diagnose::conditions;
use crate::harness::{Lab, kubectl, sh};
use crate::support::run;

const SHARED: &str = include_str!("stage.sh");

type Failure = (&'static str, fn(&Lab));

/// Runs a script that may use the functions of `stage.sh`.
#[track_caller]
fn stage(host: &str, script: &str) -> String {
    sh(host, &format!("{SHARED}{script}"))
}

impl Lab {
    /// Waits for this cause, and logs the diagnosis. `RUNBOOK_COMPARE` names a build whose diagnosis is logged too.
    #[track_caller]
    fn expect(&self, condition: &str, words: &str) -> Value {
        let report = self.await_cause(condition, words);
        self.log_diagnosis();
        report
    }

    fn log_diagnosis(&self) {
        let arguments = ["diagnose", "-i", &self.inventory()];
        let findings = |text: String| text.split("Checked:").next().unwrap().to_owned();
        eprintln!("{}", findings(self.runbook(&arguments).stdout));
        if let Ok(other) = std::env::var("RUNBOOK_COMPARE") {
            let ran = run(&mut self.command_of(&other, &arguments));
            eprintln!("{other} exits {:?}:\n{}", ran.code, findings(ran.stdout));
        }
    }

    /// Types the commands in the first finding's advice, each where it belongs.
    fn follow_advice(&self, report: &Value) {
        let finding = &report["findings"][0];
        let commands: Vec<&str> =
            finding["advice"].as_str().unwrap().lines().filter_map(|it| it.strip_prefix("  ")).collect();
        assert!(!commands.is_empty(), "{finding:#}");
        for command in commands {
            if command.starts_with("runbook ") {
                self.obey(&json!({"command": command}), &[]).exits(0);
            } else if command.starts_with("kubectl ") {
                stage("cp1", command);
            } else {
                finding["hosts"].as_array().unwrap().iter().for_each(|host| drop(sh(host.as_str().unwrap(), command)));
            }
        }
    }

    fn await_health(&self) {
        self.await_report(|report| conditions(report).is_empty() && report["not_checked"] == json!([]));
    }

    #[track_caller]
    fn assert_refuses_a_replacement(&self, words: &str) {
        run(&mut self.replace("plan", "cp2", "cp4")).exits(3).says(&[words]);
    }
}

/// `SOAK_FAILURES` names some of them, separated by commas.
fn stage_each(failures: &[Failure]) {
    let only = std::env::var("SOAK_FAILURES").ok();
    let mut cluster = None;
    let mut failed = Vec::new();
    for (name, test) in
        failures.iter().filter(|(name, _)| only.as_ref().is_none_or(|it| it.split(',').any(|it| it == *name)))
    {
        let booted = cluster.get_or_insert_with(|| Lab::up("default"));
        let started = std::time::Instant::now();
        eprintln!("=== {name}");
        let attempt = std::panic::AssertUnwindSafe(|| {
            test(booted);
            booted.await_health();
            kubectl("cp1", "wait --for=condition=Ready node --all --timeout=0s");
        });
        if std::panic::catch_unwind(attempt).is_err() {
            failed.push(name);
            // The next failure needs a healthy cluster.
            cluster = None;
        }
        eprintln!("{name} took {} s", started.elapsed().as_secs());
    }
    assert!(failed.is_empty(), "{failed:?}");
}

macro_rules! failures {
    ($($name:ident),+ $(,)?) => { &[$((stringify!($name), $name)),+] };
}
use failures;
