//! A host's variables under their bare names.

use super::frame::Slot;
use super::language_tests::{faults, first_request, open, planned};
use super::resolve;
use crate::model::fault::Result;
use crate::model::secrets::MASK;
use crate::model::work::Output;

fn command(top: &str, run: &str, host: &str) -> Result<String> {
    let frame = open(&format!("{top}\nsteps:\n- {{hosts: all, run: \"{run}\", read_only: true}}"))?;
    Ok(first_request(&frame, host)?.args.as_str().unwrap().to_owned())
}

#[test]
fn each_task_reads_its_own_host() {
    let run = "x {{ size }} {{ ansible_host }} {{ only | default('none') }} {{ twice }}{% if absent is defined %}!{% endif %}";
    let vars = "vars: {twice: '{{ size * 2 }}'}";
    assert_eq!(command(vars, run, "h1").unwrap(), "x 1 h1 x 2");
    assert_eq!(command(vars, run, "h2").unwrap(), "x 2 h2 none 4");
}

#[test]
fn parameters_vars_and_functions_come_first() {
    assert_eq!(command("params: {size: {}}", "x {{ size }}", "h1").unwrap(), "x value-of-size");
    assert_eq!(command("vars: {on: false}", "x {{ on }}", "h1").unwrap(), "x false");
    assert_eq!(command("", "x {{ namespace(a=1).a }}", "h1").unwrap(), "x 1");
    assert_eq!(command("", "x {{ namespace }}", "h1").unwrap(), "x n");
    assert!(command("", "x {{ namespace }}", "h2").is_err());
}

#[test]
fn a_faulty_variable_is_not_taken_for_an_undefined_one() {
    for top in ["", "vars: {a: 1}"] {
        let fault = command(top, "x {{ bad | default(1) }}", "h1").unwrap_err();
        assert!(fault.message.contains("h1: bad: `nope` is undefined"), "{fault}");
    }
}

#[test]
fn a_flag_in_text_is_refused_until_its_spelling_is_chosen() {
    assert!(command("", "x {{ on }}", "h1").unwrap_err().hint.unwrap().contains("| lower"));
    assert_eq!(command("", "x {{ on | lower }} {{ on | string }}", "h1").unwrap(), "x true True");
}

#[test]
fn only_a_secret_that_is_read_is_masked() {
    let env = "{A: '{{ db_password | b64encode }}', B: 'size {{ size }}'}";
    let body =
        format!("params: {{word: {{secret: true}}}}\nsteps: [{{hosts: h1, env: {env}, run: x, read_only: true}}]");
    let request = first_request(&open(&body).unwrap(), "h1").unwrap();
    assert_eq!(request.env["A"], "b3NwcmV5LTkx");
    assert_eq!(Vec::from_iter(request.masked.unwrap().env.values()), [MASK, "size 1"]);
}

#[test]
fn validate_finds_a_name_that_no_host_has() {
    for (keys, expected) in [
        ("run: 'x {{ sise }}'", "unknown name `sise`; did you mean `size`?"),
        ("run: x, when: sise is string", "did you mean `size`?"),
        ("run: 'x {{ nodee | default(1) }}'", "did you mean `node`?"),
        ("run: 'x {{ range }}'", "no host has such a variable"),
        ("run: 'x {{ ansible_os_family | default(1) }}'", "no facts are gathered"),
        ("run: x, for_each: '{{ size }}'", "write `hostvars[HOST].size`"),
        ("run: 'x {{ db_password }}'", "process list"),
    ] {
        let found = faults(&format!("params: {{node: {{}}}}\nsteps: [{{hosts: h1, {keys}, read_only: true}}]"));
        assert!(found.concat().contains(expected), "{keys}: {found:?}");
    }
    assert_eq!(
        faults("steps: [{hosts: h1, when: absent is defined, run: 'x {{ absent }}', read_only: true}]"),
        [""; 0]
    );
}

#[test]
fn a_plan_finds_a_name_that_one_host_lacks_in_a_step_that_waits() {
    let refusals = |value: &str| {
        let first = "{id: a, hosts: all, run: x, irreversible: true}";
        let second = format!("{{hosts: all, run: 'x {{{{ steps.a.rc }}}} {{{{ {value} }}}}', irreversible: true}}");
        planned(&format!("steps: [{first}, {second}]")).refusals
    };
    let fault = &refusals("only")[0];
    assert!(fault.message.contains("h2") && fault.message.contains("`only` is undefined"), "{fault}");
    assert_eq!(refusals("only | default(1)"), []);
    assert!(refusals("on")[0].message.contains("`on`: Ansible writes True"));
}

#[test]
fn until_can_ask_whether_a_try_succeeded() {
    let frame = open("steps: [{hosts: h1, run: x, until: result is succeeded, read_only: true}]").unwrap();
    let step = &frame.runbook.steps[0];
    let holds = |rc: i32| {
        let scope = frame.scope_after(step, &Slot::default(), &Output::default().with("rc", rc));
        resolve::condition(step.work().unwrap().until.as_ref().unwrap(), &scope).unwrap()
    };
    assert_eq!([holds(0), holds(1)], [true, false]);
}
