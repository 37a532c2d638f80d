//! Samples of every stored format, which each release must go on reading.

use crate::runbook;

const STATE: &str = "--state-dir tests/fixtures/v1";

#[test]
fn a_version_1_run_opens_whole() {
    assert_eq!(runbook(&format!("runs --output json {STATE}")).json()[0]["status"], "stopped");
    runbook(&format!("audit verify {STATE}")).exits(0);
    runbook(&format!("audit show {STATE}")).exits(0).says(&["| +motd", "undo of fragile on h1", "answered resumed"]);
    let preview = runbook(&format!("rollback --dry-run --output json {STATE}")).exits(0).json();
    assert_eq!(preview["undo"], serde_json::json!([{"step": "later", "host": "h1"}]));
}

#[test]
fn a_version_1_runs_inputs_open() {
    // This is asked for only once the run's copies of its runbook and inventory have been read.
    runbook(&format!("resume {STATE}")).exits(2).says(&["the secret parameter `word`"]);
}

#[test]
fn a_version_1_plan_opens() {
    // This is asked for only once the plan's hashes have been found to fit the files.
    runbook(
        "apply tests/fixtures/v1/sample.yaml -i tests/fixtures/v1/inventory.ini --plan tests/fixtures/v1/plan.json",
    )
    .exits(2)
    .says(&["missing parameter `word`"]);
}

#[test]
fn a_version_1_run_becomes_a_page_with_its_graph_diffs_and_failures() {
    let directory = tempfile::TempDir::new().unwrap();
    let path = directory.path().join("run.html");
    runbook(&format!("report --out {} {STATE}", path.display())).exits(0);
    let page = std::fs::read_to_string(path).unwrap();
    assert!(page.starts_with("<!doctype html>\n<html"));
    for part in [
        "The journal is intact.",
        "<ins>| +motd",
        "Undo: fragile <small>fragile on h1",
        "<g class=\"failed\">",
        "&quot;",
    ] {
        assert!(page.contains(part), "{part} is not in {page}");
    }
}
