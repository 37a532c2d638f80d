//! Whole screens at 80 and at 120 columns. The runs are real ones, which `make picture` records on the lab.
//!
//! After a deliberate change, run `INSTA_UPDATE=always cargo test --lib screen_snapshots` and read the diff.

use std::path::{Path, PathBuf};

use super::advice::{Flags, with_flags};
use super::ending::Summary;
use super::plan::Origin;
use super::run_log::RunLog;
use super::status::Status;
use super::width::Width;
use super::{View, diagnosis, wrapped_faults};
use crate::decide::etcd::host_state::EtcdProcessState::Stopped;
use crate::decide::etcd::sample::{ALONE, WITH_QUORUM, host_state, off, survey, wiped_first_node};
use crate::diagnose::checks::Diagnosis;
use crate::diagnose::tests::health_of;
use crate::journal::chain::Record;
use crate::journal::event::{Event, Outcome, TaskResult, Unwind};
use crate::journal::state::RunState;
use crate::model::fault::Fault;
use crate::model::work::Output;
use crate::transport::ssh::shell::Exit;

const FLAGS: &str = "-i inventory.ini";

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/screens").join(name)
}

fn assert_screens(name: &str, screen: impl Fn(Width) -> String) {
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path(fixture("snapshots"));
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    for columns in [80, 120] {
        let text = with_flags(&screen(Width(Some(columns))), FLAGS);
        settings.bind(|| insta::assert_snapshot!(format!("{name}.{columns}"), text));
    }
}

fn records(runbook: &str) -> Vec<Record> {
    let text = std::fs::read_to_string(fixture(&format!("{runbook}.jsonl"))).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn state(records: &[Record]) -> RunState {
    RunState::replay(records.iter().map(|record| &record.event)).unwrap()
}

fn plan(records: &[Record], given: &[&str], view: View) -> String {
    let start = state(records).start;
    let origin = Origin {
        keeps_failures: false,
        given: given.iter().map(ToString::to_string).collect(),
        files: vec![("Runbook", format!("{} (built in)", start.plan.runbook)), ("Inventory", "inventory.ini".into())],
        cluster: serde_json::from_value(start.cluster).ok(),
    };
    super::plan::text(&start.plan, &origin, view)
}

fn log_and_ending(records: &[Record], width: Width) -> String {
    let mut log = RunLog::new(View { width, verbose: false });
    let mut text: String = records.iter().map(|it| log.event(&it.time.strftime("%T").to_string(), &it.event)).collect();
    let last = records.last().unwrap();
    let Event::RunEnded { outcome, fault } = &last.event else { panic!("the run has not ended") };
    text.extend(fault.iter().map(|fault| format!("\n{}", wrapped_faults("error", fault, width))));
    let state = state(records);
    let millis = super::ending::working_millis(records);
    let commands = |verb: &str| format!("runbook {verb} {}", state.start.run);
    text + "\n" + &Summary { outcome: *outcome, state: &state, millis, commands: &commands, width }.text()
}

/// The run as it would have gone if this step had failed.
fn failed_at(mut records: Vec<Record>, step: &str, outcome: Outcome) -> Vec<Record> {
    let is_end = |it: &Record| matches!(&it.event, Event::TaskEnded { task, .. } if task.step.ends_with(step));
    records.truncate(records.iter().position(is_end).unwrap() + 1);
    let last = records.pop().unwrap();
    let Event::TaskEnded { task, request, millis, .. } = last.event.clone() else { unreachable!() };
    let stderr = "[preflight] Running pre-flight checks\n\t[ERROR Port-10250]: Port 10250 is in use".to_owned();
    let fault = Exit { rc: 1, stdout: String::new(), stderr }.fault("kubeadm");
    let result = TaskResult::Failed { fault: fault.clone(), output: Output::default(), again: false };
    let add = |records: &mut Vec<Record>, event| records.push(Record { event, ..last.clone() });
    add(&mut records, Event::TaskEnded { task: task.clone(), request, result, millis });

    let scope = if outcome == Outcome::RolledBack { Unwind::Everything } else { Unwind::FailedSteps };
    add(&mut records, Event::UnwindStarted { scope });
    for task in state(&records).undo_order(scope).into_iter().flat_map(|step| step.batches).flatten().flatten() {
        let result = TaskResult::Done { changed: true, output: Output::default() };
        add(&mut records, Event::UndoStarted { task: task.clone(), attempt: 2 });
        add(&mut records, Event::UndoEnded { task, result, millis: 0 });
    }
    add(&mut records, Event::RunEnded { outcome, fault: Some(fault.within(task)) });
    records
}

#[test]
fn plans() {
    for (runbook, given) in [("replace-master", &["old", "new"][..]), ("restore-etcd-quorum", &["fenced"])] {
        let records = records(runbook);
        assert_screens(&format!("plan.{runbook}"), |width| plan(&records, given, View { width, verbose: false }));
    }
    let records = records("replace-master");
    assert_screens("plan.verbose", |width| plan(&records, &[], View { width, verbose: true }));
}

#[test]
fn the_plan_of_a_replacement_fits_one_screen() {
    let view = View { width: Width(Some(80)), verbose: false };
    let text = plan(&records("replace-master"), &["old", "new"], view);
    assert!(text.lines().count() <= 43 && text.lines().all(|line| line.len() <= 80), "{text}");
}

#[test]
fn runs_and_endings() {
    for (name, records) in [
        ("replace-master", records("replace-master")),
        ("restore-etcd-quorum", records("restore-etcd-quorum")),
        ("rolled-back", failed_at(records("replace-master"), "preflight", Outcome::RolledBack)),
        ("stopped", failed_at(records("replace-master"), "/join", Outcome::Stopped)),
    ] {
        assert_screens(&format!("run.{name}"), |width| log_and_ending(&records, width));
    }
}

#[test]
fn findings() {
    let member = |number, process| host_state(number, &[1, 2, 3], process, 5);
    let flags = Flags { all: FLAGS.to_owned(), api: FLAGS.to_owned() };
    let surveys = [
        survey([off(), member(2, WITH_QUORUM), member(3, WITH_QUORUM)]),
        survey([off(), member(2, ALONE), off()]),
        survey([member(1, Stopped), member(2, ALONE), off()]),
        survey([wiped_first_node(), member(2, WITH_QUORUM), member(3, WITH_QUORUM)]),
        survey([Err(Fault::new("cp1 rejects the SSH key")), member(2, ALONE), off()]),
    ];
    assert_screens("status", |width| {
        let screens = surveys.iter().map(|survey| {
            let health = health_of(survey.clone());
            Status::new(&health, &crate::diagnose::findings(&health), &flags).text(width)
        });
        screens.collect::<Vec<_>>().join("\n----\n")
    });

    let diagnosis = || Diagnosis {
        checked: vec!["etcd's quorum", "certificates"],
        unanswered: [("no API server answers".to_owned(), vec!["Pending pods".to_owned()])].into(),
        ..Diagnosis::default()
    };
    let findings = crate::diagnose::findings(&health_of(surveys[1].clone()));
    let diagnoses = [Diagnosis { findings, ..diagnosis() }, diagnosis()];
    assert_screens("diagnose", |width| {
        diagnoses.each_ref().map(|it| diagnosis::Report::new(it, &flags).text(width)).join("\n----\n")
    });
}

#[test]
fn errors() {
    // Tests run in the project's directory.
    let errors = ["tests/fixtures/screens/mistakes.yaml", "replace-mastr"]
        .map(|runbook| crate::engine::check::open(runbook, None).err().unwrap());
    assert_screens("errors", |width| errors.iter().map(|error| wrapped_faults("error", error, width)).collect());
}
