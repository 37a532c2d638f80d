//! Pins what each shipped runbook means, in each of its branches, without a cluster.
//!
//! A snapshot holds the plan, and then the same case as a run, because a plan cannot render what depends on a change.
//! After a deliberate change, run `INSTA_UPDATE=always cargo test --lib plan_snapshots` and read the diff.

mod trace;
mod world;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::actions::catalogue;
use crate::engine::params::{self, Origin};
use crate::engine::run::{Opening, Runner};
use crate::engine::{self, Frame};
use crate::inventory::Inventory;
use crate::journal::event::{Event, Outcome, RunStart};
use crate::journal::state::RunState;
use crate::model::{Fields, yaml};
use crate::report::View;
use crate::spec::library::{Library, built_in_names};
use world::{CannedWorld, MemoryJournal};

/// One branch of a runbook. Actions go by their names.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    /// A key of `clusters.yaml`.
    cluster: String,
    #[serde(default)]
    params: Fields,
    /// The fields that actions give.
    #[serde(default)]
    outputs: IndexMap<String, Fields>,
    /// The changing actions that find nothing to do.
    #[serde(default)]
    settled: Vec<String>,
    /// The checks that fail until the run has changed something, as those of `done_when` do.
    #[serde(default)]
    unmet: Vec<String>,
}

fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn fixture_text(name: &str) -> String {
    let path = project("tests/fixtures/plans").join(name);
    std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

fn fixture<T: DeserializeOwned>(name: &str) -> T {
    let value = yaml::parse(name, &fixture_text(name)).unwrap().value();
    serde_json::from_value(value).unwrap_or_else(|error| panic!("{name}: {error}"))
}

fn cases(runbook: &str) -> IndexMap<String, Case> {
    fixture(&format!("cases/{runbook}.yaml"))
}

async fn plan_and_run(name: &str, case: &Case) -> String {
    let path = project(&format!("runbooks/{name}.yaml"));
    let loaded = Library::new(catalogue::names()).open(path.to_str().unwrap());
    assert_eq!(loaded.faults, []);
    let runbook = loaded.runbook.unwrap();
    let inventory = Inventory::parse("/inventory.ini".as_ref(), &fixture_text("inventory.ini")).unwrap();
    let params = params::bind(&runbook, &params::from_fields(&case.params), &inventory, Origin::Operator).unwrap();
    let clusters: Fields = fixture("clusters.yaml");
    let cluster = &clusters[&case.cluster];
    let new_frame = || Frame::root(runbook.clone(), inventory.clone(), params.clone(), cluster);

    let world = CannedWorld::new(case, cluster, &runbook);
    let plan = engine::plan::plan(&world, &new_frame(), Vec::new()).await;
    let origin = super::plan::Origin {
        keeps_failures: false,
        given: case.params.keys().cloned().collect(),
        files: Vec::new(),
        cluster: Some(serde_json::from_value(cluster.clone()).unwrap()),
    };
    let mut text = super::plan::text(&plan, &origin, View { verbose: true, ..View::default() });
    text += &super::bullets("\nRefusals", plan.refusals.iter().map(|fault| &fault.message));
    text += &trace::checks(&world.checks.take());
    if plan.done || !plan.refusals.is_empty() {
        return text;
    }

    let start = RunStart { plan, roll_back_on_failure: true, ..RunStart::default() };
    let opening = Opening::new(Event::RunStarted(Box::new(start)), Vec::new(), None);
    let mut journal = MemoryJournal { world: &world, records: Vec::new() };
    let runner = Runner::new(&world, &mut journal, RunState::default(), Default::default());
    let ending = runner.proceed(opening, &new_frame()).await;
    assert_eq!(ending.outcome, Outcome::Succeeded, "{name}: {:?}", ending.fault);
    text + &trace::run(&runbook, &journal.records, &ending.state) + &trace::advice(&runbook, &params, &journal.records)
}

#[test]
fn each_branch_of_each_shipped_runbook_is_as_recorded() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path(project("tests/fixtures/plans/snapshots"));
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    for runbook in built_in_names() {
        for (branch, case) in cases(runbook) {
            // A forced yield would interleave parallel steps by how much work came before them.
            let text = runtime.block_on(tokio::task::unconstrained(plan_and_run(runbook, &case)));
            assert_eq!(text.contains("\nRefusals"), branch.starts_with("refused"), "{runbook}.{branch}:\n{text}");
            settings.bind(|| insta::assert_snapshot!(format!("{runbook}.{branch}"), text));
        }
    }
}

#[test]
fn every_shipped_runbook_has_a_case_and_every_snapshot_too() {
    let mut expected = BTreeSet::new();
    for runbook in built_in_names() {
        let cases = cases(runbook);
        assert!(!cases.is_empty(), "{runbook} has no case");
        expected.extend(cases.keys().map(|branch| format!("{runbook}.{branch}.snap")));
    }
    let files = std::fs::read_dir(project("tests/fixtures/plans/snapshots")).unwrap();
    let found: BTreeSet<String> = files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
    assert_eq!(found, expected);
}
