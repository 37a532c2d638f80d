//! Runs runbooks one after another on one cluster, and reports each as a test of its own.

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use crate::harness::Lab;

pub struct Stage {
    /// The runbook that it must carry out, with `_` for `-`. Words after `__` tell stages of one runbook apart.
    pub name: &'static str,
    pub test: fn(&Lab),
    /// What it leaves for `diagnose` to find. After any other stage, that must find nothing.
    pub leaves: &'static [&'static str],
}

impl Stage {
    pub fn runbook(&self) -> String {
        self.name.split("__").next().unwrap().replace('_', "-")
    }

    fn run(&self, cluster: &Lab) {
        let before = self.successful_runs(cluster);
        (self.test)(cluster);
        assert!(self.successful_runs(cluster) > before, "no run of {} has succeeded", self.runbook());
    }

    fn successful_runs(&self, cluster: &Lab) -> usize {
        let runs = cluster.runbook(&["runs", "--output", "json"]).exits(0).json();
        // A test may roll a run back once it has seen it succeed.
        let is_wanted = |run: &&serde_json::Value| {
            run["runbook"] == self.runbook() && (run["status"] == "succeeded" || run["status"] == "rolled back")
        };
        runs.as_array().unwrap().iter().filter(is_wanted).count()
    }
}

fn attempt<T>(name: &str, work: impl FnOnce() -> T) -> Result<T, String> {
    let started = Instant::now();
    let outcome = catch_unwind(AssertUnwindSafe(work));
    // The test runner hides `eprintln!`, and would be silent for minutes.
    let line = format!("    {name} took {} s\n", started.elapsed().as_secs());
    std::io::stderr().write_all(line.as_bytes()).unwrap();
    outcome.map_err(|panic| match panic.downcast::<String>() {
        Ok(message) => *message,
        Err(other) => other.downcast_ref::<&str>().copied().unwrap_or_default().to_owned(),
    })
}

/// The outcome of each stage. One that follows a failure is not run, and fails.
pub fn run_all(boot: fn() -> Lab, stages: &[Stage]) -> Vec<Result<(), String>> {
    let booted = attempt("booting", boot);
    let mut cluster = booted.as_ref().map_err(|cause| format!("not run, because the lab did not boot: {cause}"));
    let run = |stage: &Stage| {
        let booted = cluster.clone()?;
        attempt(stage.name, || stage.run(booted))
            .inspect_err(|_| cluster = Err(format!("not run, because {} failed", stage.name)))?;
        if stage.leaves.is_empty() { attempt("diagnose", || booted.assert_healthy()) } else { Ok(()) }
    };
    stages.iter().map(run).collect()
}

/// Makes a module with one test for each stage. Whichever of them starts first runs all the stages.
macro_rules! lifecycle {
    ($module:ident, $boot:expr, { $($name:ident: $test:expr $(=> $leaves:literal)?,)+ }) => {
        #[allow(non_snake_case)]
        mod $module {
            use std::sync::LazyLock;

            use super::*;

            pub const STAGES: &[Stage] = &[$(Stage { name: stringify!($name), test: $test, leaves: &[$($leaves)?] },)+];
            static OUTCOMES: LazyLock<Vec<Result<(), String>>> = LazyLock::new(|| run_all(|| $boot, STAGES));

            $(
                #[test]
                #[ignore = "needs root and the lab: make lifecycle"]
                fn $name() {
                    let at = STAGES.iter().position(|stage| stage.name == stringify!($name)).unwrap();
                    if let Err(cause) = &OUTCOMES[at] {
                        panic!("{cause}");
                    }
                }
            )+
        }
    };
}
pub(super) use lifecycle;
