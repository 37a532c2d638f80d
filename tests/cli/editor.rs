//! The schema, judged by a validator, and the completions.

use serde_json::{Value, json};

use crate::support::files;
use crate::{Directory, runbook};

#[test]
fn the_schema_is_current_and_takes_every_built_in_runbook_and_no_slip() {
    let printed = runbook("schema").exits(0);
    let project = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let kept = std::fs::read_to_string(project.join("docs/runbook.schema.json")).unwrap();
    assert!(printed.stdout == kept, "run: make docs");

    let mut schemas = boon::Schemas::new();
    let mut compiler = boon::Compiler::new();
    compiler.add_resource("urn:runbook", printed.json()).unwrap();
    let schema = compiler.compile("urn:runbook", &mut schemas).unwrap();
    for (path, text) in files(&project.join("runbooks")) {
        let document: Value = serde_saphyr::from_str(&text).unwrap();
        schemas.validate(&document, schema).unwrap_or_else(|error| panic!("{path}: {error:#}"));
    }
    for step in [
        json!({"hsots": "a"}),
        json!({"kube.taint": {"node": "a"}}),
        json!({"block": [{"hsots": "a"}]}),
        json!({"block": [], "serial": 1}),
        json!({"kube.drain": {"node": "a", "x": 1}}),
        json!({"secret": 3}),
    ] {
        assert!(schemas.validate(&json!({"version": 1, "name": "n", "steps": [step]}), schema).is_err(), "{step}");
    }
}

#[test]
fn bash_completes_commands_and_flags() {
    let directory = Directory::with(&[("script", &runbook("completions bash").exits(0).stdout)]);
    let complete = |words: &str, at: usize| {
        directory.sh(&format!("bash -c '. ./script; COMP_WORDS=(runbook {words}) COMP_CWORD={at}; _runbook runbook ${{COMP_WORDS[-1]}} x; echo ${{COMPREPLY[@]}}'"))
    };
    assert_eq!([complete("rol", 1), complete("apply --vault-p", 2)], ["rollback", "--vault-password-file"]);
    ["zsh", "fish"]
        .iter()
        .for_each(|shell| drop(runbook(&format!("completions {shell}")).exits(0).says(&["take-over"])));
}
