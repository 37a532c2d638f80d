//! The docs and examples agree with the product.

use std::path::Path;

use crate::runbook;
use crate::support::files;

fn project(path: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

#[test]
fn the_action_reference_is_current() {
    let page = std::fs::read_to_string(project("docs/actions.md")).unwrap();
    assert!(runbook("actions").exits(0).stdout == page, "run: cargo run -q -- actions > docs/actions.md");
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
fn each_folder_imports_only_from_the_rows_below_it() {
    let page = std::fs::read_to_string(project("docs/architecture.md")).unwrap();
    let rows: Vec<&str> = page.lines().filter_map(|line| line.strip_prefix("| `")?.split('|').next()).collect();
    let row = |folder: &str| rows.iter().position(|row| row.split('`').any(|name| name == folder)).expect(folder);
    let import = regex::Regex::new(r"crate::([a-z]+)").unwrap();
    for (path, text) in files(&project("src")) {
        let Some((folder, _)) = path.rsplit_once("/src/").unwrap().1.split_once('/') else { continue };
        for used in import.captures_iter(&text) {
            assert!(used[1] == *folder || row(&used[1]) > row(folder), "{path} uses {}", &used[1]);
        }
    }
}
