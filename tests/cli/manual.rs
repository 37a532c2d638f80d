//! The docs and examples agree with the product.

use std::path::{Path, PathBuf};

use regex::{NoExpand, Regex};
use serde_json::{Value, json};

use crate::runbook;
use crate::support::files;

fn project(path: &str) -> PathBuf {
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
    assert!(runbook("actions kube.drain").exits(0).stdout.starts_with("## kube.drain\n"));
    runbook("show replace-master").exits(0).says(&["reset the old node [cannot be undone]"]);
    assert_eq!(find("etcd.health")["outputs"]["properties"]["voters"]["type"], "integer");
}

#[test]
fn every_runbook_in_the_directory_is_built_in_and_valid_for_every_example_inventory() {
    for (path, text) in files(&project("runbooks")) {
        let name = path.rsplit_once("/runbooks/").unwrap().1.trim_end_matches(".yaml");
        assert_eq!(runbook("list").exits(0).stdout.contains(&format!("{name}  ")), !name.starts_with("parts/"));
        assert_eq!(
            project(&format!("docs/runbooks/{name}.md")).exists(),
            !name.starts_with("parts/"),
            "the page of {name}"
        );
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
    let guide =
        ["docs/writing-runbooks.md", "README.md"].map(|page| std::fs::read_to_string(project(page)).unwrap()).concat();
    let directory = tempfile::TempDir::new().unwrap();
    std::fs::write(directory.path().join("motd.j2"), "{{ message }}\n").unwrap();
    let examples: Vec<&str> =
        guide.split("```").filter_map(|block| block.strip_prefix("yaml\nversion: 1\nname: ")).collect();
    assert_eq!(examples.len(), 5);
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

fn parameter_table(name: &str) -> String {
    let shown = runbook(&format!("show {name} --output json")).exits(0).json();
    let source: Value = serde_saphyr::from_str(shown["source"].as_str().unwrap()).unwrap();
    let mut table = "| Parameter | Type | Default | Meaning |\n|---|---|---|---|\n".to_owned();
    for (name, param) in source["params"].as_object().into_iter().flatten() {
        let code = |value: &Value| format!("`{}`", value.as_str().map_or(value.to_string(), str::to_owned));
        let kind = match param["values"].as_array() {
            Some(values) => values.iter().map(code).collect::<Vec<_>>().join(" or "),
            None => param["type"].as_str().unwrap_or("string").to_owned(),
        };
        let default = match param.get("default") {
            None => "required".to_owned(),
            Some(value) if value.is_null() || *value == json!([]) => String::new(),
            Some(value) => code(value),
        };
        table += &format!("| `{name}` | {kind} | {default} | {} |\n", param["description"].as_str().unwrap());
    }
    table
}

/// `make docs` sets `UPDATE_DOCS`.
#[test]
fn each_page_has_the_parameters_of_its_runbook() {
    let table = Regex::new(r"## Parameters\n\n(\|.*\n)*").unwrap();
    for listed in runbook("list --output json").exits(0).json().as_array().unwrap() {
        let name = listed["name"].as_str().unwrap();
        let path = project(&format!("docs/runbooks/{name}.md"));
        let page = std::fs::read_to_string(&path).unwrap();
        let parameters = parameter_table(name);
        assert_eq!(table.is_match(&page), parameters.lines().count() > 2, "the section on parameters of {name}");
        let current = table.replace(&page, NoExpand(&format!("## Parameters\n\n{parameters}"))).into_owned();
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(&path, &current).unwrap();
        } else {
            assert!(page == current, "the parameters of {name} have changed; run: make docs");
        }
    }
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap();
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|it: char| !it.is_alphanumeric() && !"-_".contains(it), "")
    };
    let read = |path: &Path| std::fs::read_to_string(path).unwrap();
    let mut pages: Vec<PathBuf> = files(&project("docs")).into_iter().map(|(path, _)| path.into()).collect();
    pages.retain(|path| path.extension().is_some_and(|it| it == "md"));
    let mut broken = Vec::new();
    for page in pages.into_iter().chain(["README.md", "CHANGELOG.md"].map(project)) {
        for found in link.captures_iter(&read(&page)) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let has = |name: &str| read(&target).lines().any(|line| line.starts_with('#') && anchor(line) == name);
            if !target.exists() || found.get(2).is_some_and(|name| !has(name.as_str())) {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
