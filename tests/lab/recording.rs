//! Records real runs: the README's plan and picture, and the journals behind the snapshots of the terminal's output.

use std::path::{Path, PathBuf};

use regex::Regex;
use serde_json::{Value, json};

use crate::harness::{Lab, make_leader, power};
use crate::judge::assert_serves;
use crate::support::{run, under_test};

const COLUMNS: usize = 100;
const SCREEN_LINES: usize = 42;
const REPLACE: &str = "apply replace-master.yaml -i inventory.ini -e old=cp1 -e new=cp4";

/// Runs the command on a terminal that shows colours and no spinners, and gives what it shows.
fn on_terminal(cluster: &Lab, arguments: &str) -> String {
    let line = format!("stty cols {COLUMNS} rows 50; {} {arguments} --yes", under_test());
    let mut command = cluster.command_of("script", &["-qec", &line, "/dev/null"]);
    let shown = run(command.current_dir(&cluster.dir).env("TERM", "dumb").env("CLICOLOR_FORCE", "1")).exits(0).stdout;
    portable(cluster, &shown.replace("\r\n", "\n"))
}

fn portable(cluster: &Lab, text: &str) -> String {
    text.replace(cluster.dir.to_str().unwrap(), "/lab")
}

/// The latest run's journal, without what the terminal does not show.
fn journal(cluster: &Lab) -> String {
    let runs = cluster.runbook(&["runs", "--output", "json"]).exits(0).json();
    let id = runs.as_array().unwrap().iter().filter_map(|run| run["id"].as_str()).max().unwrap();
    let text = std::fs::read_to_string(cluster.state_dir().join(format!("runs/{id}/journal.jsonl"))).unwrap();
    let trimmed = |line: &str| {
        let mut record: Value = serde_json::from_str(line).unwrap();
        let session =
            json!({"operator": "", "machine": "", "directory": "", "version": "", "answers": [], "overrides": []});
        for (field, blank) in [("memo", Value::Null), ("prev", json!("")), ("hash", json!("")), ("session", session)] {
            if let Some(value) = record.get_mut(field) {
                *value = blank;
            }
        }
        format!("{record}\n")
    };
    portable(cluster, &text.lines().map(trimmed).collect::<String>())
}

fn store(project: &Path, path: &str, text: &str) {
    let path = project.join(path);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, text).unwrap();
}

/// `make picture` sets `RECORD_TO` to the project.
#[test]
#[ignore = "slow: make soak"]
fn slow_a_replacement_and_a_restore_are_recorded() {
    let scratch = tempfile::TempDir::new().unwrap();
    let project = std::env::var("RECORD_TO").map_or(scratch.path().to_owned(), PathBuf::from);
    let cluster = Lab::up("default");
    make_leader("cp2", &["cp1", "cp2", "cp3"]);
    power("stop", &["cp1"]);
    let shown = on_terminal(&cluster, REPLACE);
    assert_serves(&["cp2", "cp3", "cp4"], &["w1"]);

    let run_start = Regex::new(r"(?m)^.*\d\d:\d\d:\d\d  Run ").unwrap().find(&shown).unwrap().start();
    let (plan, log) = shown.split_at(run_start);
    let plan = Regex::new("\x1b\\[[0-9;]*m").unwrap().replace_all(plan, "");
    let plan = &plan[plan.find("Plan for ").unwrap()..];
    assert!(plan.lines().count() <= SCREEN_LINES, "{plan}");
    assert!(plan.contains("cp1 (down), cp2, cp3 -> cp2, cp3, cp4"), "{plan}");
    let readme = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/README.md")).unwrap();
    let block = format!("```text\n{}\n```", plan.trim_end());
    let old_block = Regex::new("(?s)```text\nPlan for .*?```").unwrap();
    store(&project, "README.md", &old_block.replace(&readme, regex::NoExpand(&block)));
    store(&project, "docs/run.svg", &anstyle_svg::Term::new().render_svg(log));
    store(&project, "tests/fixtures/screens/replace-master.jsonl", &journal(&cluster));

    power("stop", &["cp3", "cp4"]);
    on_terminal(&cluster, "apply restore-etcd-quorum.yaml -i inventory.ini -e fenced=cp3,cp4");
    store(&project, "tests/fixtures/screens/restore-etcd-quorum.jsonl", &journal(&cluster));
}
