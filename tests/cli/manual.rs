//! The docs and examples agree with the product.

use std::path::Path;

use crate::runbook;
use crate::support::files;

fn project(path: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

#[test]
fn the_action_references_are_current() {
    for (command, path) in [("actions", "docs/actions.md"), ("actions --internal", "docs/internal-actions.md")] {
        let page = std::fs::read_to_string(project(path)).unwrap();
        assert!(runbook(command).exits(0).stdout == page, "run: make docs");
    }
    let listed = runbook("actions --output json").exits(0).json();
    let find = |name: &str| listed.as_array().unwrap().iter().find(|action| action["name"] == name).unwrap();
    assert_eq!(find("restore.choose")["internal"], true);
    assert_eq!(find("etcd.health")["outputs"]["properties"]["voters"]["type"], "integer");
}

#[test]
fn every_runbook_in_the_folder_is_built_in_and_valid_for_every_example_inventory() {
    for (path, text) in files(&project("runbooks")) {
        let name = path.rsplit_once("/runbooks/").unwrap().1.trim_end_matches(".yaml");
        assert_eq!(runbook("list").exits(0).stdout.contains(&format!("{name}  ")), !name.starts_with("parts/"));
        assert_eq!(project(&format!("docs/{name}.md")).exists(), !name.starts_with("parts/"), "the page of {name}");
        assert_eq!(runbook(&format!("show {name} --output json")).json()["source"], text);
        for inventory in ["inventories/kubeadm.ini", "inventories/kubeadm.yaml"] {
            runbook(&format!("validate {name} -i {inventory}")).exits(0);
        }
    }
}

#[test]
fn the_two_example_inventories_say_the_same() {
    let listing = |file: &str| runbook(&format!("inventory -i inventories/{file} --list")).exits(0).json();
    assert_eq!(listing("kubeadm.ini"), listing("kubeadm.yaml"));
    assert_eq!(listing("kubeadm.ini")["_meta"]["hostvars"]["cp1"]["ansible_user"], "ops");
}

#[test]
fn the_guides_examples_are_valid() {
    let guide = std::fs::read_to_string(project("docs/runbooks.md")).unwrap();
    let directory = tempfile::TempDir::new().unwrap();
    let examples: Vec<&str> =
        guide.split("```").filter_map(|block| block.strip_prefix("yaml\nversion: 1\nname: ")).collect();
    assert_eq!(examples.len(), 4);
    for example in examples {
        let path = directory.path().join(format!("{}.yaml", example.lines().next().unwrap()));
        std::fs::write(&path, format!("version: 1\nname: {example}")).unwrap();
        runbook(&format!("validate {}", path.display())).exits(0);
    }
}

#[test]
fn the_example_of_an_action_is_the_one_that_is_compiled_and_tested() {
    let read = |path: &str| std::fs::read_to_string(project(path)).unwrap();
    assert!(read("docs/architecture.md").contains(&read("src/actions/example.rs")));
}
