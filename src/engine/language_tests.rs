//! `vars`, `block`, and the step's host as an argument: what `validate` says, and what is rendered.

use std::rc::Rc;

use serde_json::json;

use super::frame::{Frame, Slot};
use super::params::{self, Origin};
use super::world::Inspect;
use super::{check, continuation, needs_cluster, plan};
use crate::inventory::Inventory;
use crate::model::fault::{Fault, Result};
use crate::model::plan::{Forecast, Plan};
use crate::model::request::{Request, TaskId};
use crate::model::secrets::MASK;
use crate::model::work::{Change, Finding, Output};
use crate::model::{Fields, Value};

const PART: &str = "version: 1\nname: part\nparams: {known: {}, late: {}}\nsteps:
- {id: a, hosts: h1, run: 'echo {{ known }}', irreversible: true}
- {id: b, hosts: h1, run: 'echo {{ late | default(1) }}', irreversible: true}
- {id: c, kubeadm.endpoint: {without: [], prefer: '{{ known }}'}}";

const INVENTORY: &str = "h1 size=1 only=x namespace=n on=True db_password=osprey-91 bad='{{ nope }}'\nh2 size=2";

pub(super) fn open(body: &str) -> Result<Rc<Frame>> {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("main.yaml");
    std::fs::write(&path, format!("version: 1\nname: main\n{body}")).unwrap();
    std::fs::write(directory.path().join("part.yaml"), PART).unwrap();
    let inventory = Inventory::parse("/nowhere/i.ini".as_ref(), INVENTORY).unwrap();
    let runbook = check::open(path.to_str().unwrap(), Some(&inventory))?.runbook;
    let given = Fields::from_iter(runbook.params.keys().map(|name| (name.clone(), format!("value-of-{name}").into())));
    let params = params::bind(&runbook, &params::from_fields(&given), &inventory, Origin::Operator)?;
    Ok(Frame::root(runbook, inventory, params, &Value::Null))
}

/// Each fault as `LINE: message; hint`. The body starts on line 3.
pub(super) fn faults(body: &str) -> Vec<String> {
    let line = |fault: Fault| format!("{}: {}; {}", fault.place.unwrap().line, fault.message, fault.hint.unwrap());
    open(body).err().map(Fault::into_list).unwrap_or_default().into_iter().map(line).collect()
}

fn slot_on(host: &str) -> Slot {
    Slot { id: TaskId { host: Some(host.to_owned()), ..TaskId::default() }, item: None }
}

pub(super) fn first_request(frame: &Frame, host: &str) -> Result<Request> {
    frame.request(&frame.runbook.steps[0].work().unwrap().call, &slot_on(host))
}

struct Obliging;

impl Inspect for Obliging {
    async fn reach(&self, _: &TaskId, _: &Request) -> Result<()> {
        Ok(())
    }

    async fn read(&self, _: &TaskId, _: &Request) -> Result<Output> {
        Ok(Output::default().with("rc", 0))
    }

    async fn inspect(&self, _: &TaskId, _: &Request) -> Result<Finding> {
        Ok(Finding::Needed(Change::default(), Value::Null))
    }

    fn say(&self, _: &TaskId, _: &str) {}
}

pub(super) fn planned(body: &str) -> Plan {
    futures::executor::block_on(plan::plan(&Obliging, &open(body).unwrap(), Vec::new()))
}

/// Each task that is not skipped, with its request or with why that is not known.
fn tasks(plan: &Plan) -> Vec<String> {
    assert_eq!(plan.refusals, []);
    let mut lines = Vec::new();
    for step in &plan.steps {
        for task in &step.tasks {
            let what = match &task.forecast {
                Forecast::Skipped { .. } => continue,
                Forecast::DecidedAtRunTime { reason } => reason.as_str(),
                _ => task.request.as_deref().unwrap_or_default(),
            };
            lines.push(format!("{} {}: {what}", step.id, task.host.as_deref().unwrap_or("-")));
        }
    }
    lines
}

#[test]
fn a_var_is_rendered_for_each_host_and_item_and_keeps_its_type() {
    let plan = planned(
        "vars:
  size: '{{ hostvars[inventory_hostname].size }}'
  is_big: '{{ size | int > 1 }}'
  words: [a b, '{{ item }}']
  everyone: [h1, h2]
steps:
- {id: s, hosts: '{{ everyone }}', for_each: [x, y], when: is_big, run: 'echo {{ size }} {{ words }}', read_only: true}",
    );
    assert_eq!(tasks(&plan), ["s h2: echo 2 'a b' x", "s h2: echo 2 'a b' y"]);
}

#[test]
fn a_var_that_needs_a_result_is_decided_at_run_time() {
    let plan = planned(
        "vars: {said: '{{ steps.a.stdout | default(1) }}'}
steps:
- {id: a, hosts: h1, run: x, irreversible: true}
- {id: b, hosts: h1, run: 'echo {{ said }}', irreversible: true}",
    );
    assert_eq!(tasks(&plan), ["a h1: x", "b h1: it needs the result of `a`"]);
}

#[test]
fn a_plan_finds_an_undefined_variable_behind_a_var_in_a_step_that_waits() {
    let plan = planned(
        "vars: {size: '{{ hostvars.h1.sise }}'}
steps:
- {id: a, hosts: h1, run: x, irreversible: true}
- {hosts: h1, run: 'echo {{ steps.a.stdout }} {{ size }}', irreversible: true}",
    );
    assert!(plan.refusals[0].message.contains("`hostvars.h1.sise` is undefined"), "{:?}", plan.refusals);
}

#[test]
fn a_fault_in_a_var_is_not_taken_for_an_undefined_name() {
    let frame = open(
        "vars:\n  size: '{{ hostvars.h1.sise }}'\nsteps:\n- {hosts: \
         h1, run: 'a {{ size | default(1) }}', read_only: true}",
    );
    let fault = first_request(&frame.unwrap(), "h1").unwrap_err();
    assert!(fault.message.contains("`hostvars.h1.sise` is undefined"), "{fault}");
    assert_eq!(fault.place.unwrap().line, 4);
}

#[test]
fn a_var_sees_the_result_in_until() {
    let frame =
        open("vars: {is_up: '{{ rc == 7 }}'}\nsteps:\n- {hosts: h1, run: x, read_only: true, until: is_up}").unwrap();
    let step = &frame.runbook.steps[0];
    let holds = |rc: i32| {
        let scope = frame.scope_after(step, &slot_on("h1"), &Output::default().with("rc", rc));
        super::resolve::condition(step.work().unwrap().until.as_ref().unwrap(), &scope).unwrap()
    };
    assert_eq!([holds(0), holds(7)], [false, true]);
}

#[test]
fn a_secret_stays_one_through_vars() {
    let vars = "params: {hidden: {secret: true}}
vars: {coded: '{{ hidden | reverse }}', db: {user: me, word: '{{ coded }}'}}\nsteps:\n";
    let frame = open(&format!(
        "{vars}- {{hosts: h1, run: 'login {{{{ db.user }}}}', env: \
         {{A: '{{{{ db.word | upper }}}}'}}, read_only: true}}"
    ));
    let request = first_request(&frame.unwrap(), "h1").unwrap();
    assert_eq!(request.env["A"], "NEDDIH-FO-EULAV");
    assert_eq!(request.masked.unwrap().env["A"], MASK);
    assert_eq!(request.args, "login me");

    let refused = faults(&format!("{vars}- {{hosts: h1, run: 'login {{{{ db.word }}}}', read_only: true}}"));
    assert!(refused[0].starts_with("6: the var `coded` on line 4: `hidden` is secret"), "{refused:?}");
}

#[test]
fn what_a_var_reads_counts_for_the_step() {
    let frame = open("vars: {namespace: '{{ cluster.leader }}'}\nsteps:\n- pause: '{{ namespace }}'").unwrap();
    assert!(needs_cluster(&frame.runbook));
    let frame = open("vars: {unused: '{{ cluster.leader }}'}\nsteps:\n- pause: x").unwrap();
    assert!(!needs_cluster(&frame.runbook));
}

#[test]
fn a_parameter_that_a_used_runbook_has_acted_on_cannot_change() {
    let frame = open(
        "params: {one: {}, two: {}}\nvars: {alias: '{{ one }}'}\nsteps:\n- \
         {use: part, with: {known: '{{ alias }}', late: '{{ two }}'}}",
    );
    let runbook = &frame.unwrap().runbook;
    assert!(continuation::require_changeable(runbook, "one", |_| true).is_err());
    assert!(continuation::require_changeable(runbook, "one", |_| false).is_ok());
    assert!(continuation::require_changeable(runbook, "two", |_| true).is_ok());
}

#[test]
fn a_plan_shows_the_steps_of_a_used_runbook_that_need_no_late_parameter() {
    let plan = planned(
        "steps:
- {id: first, hosts: h1, run: x, irreversible: true}
- {id: p, use: part, with: {known: k, late: '{{ steps.first.stdout }}'}}",
    );
    assert_eq!(tasks(&plan)[1..3], ["p/a h1: echo k", "p/b h1: it needs the result of `first`"]);
}

#[test]
fn a_cycle_that_set_hides_ends_in_a_fault() {
    let body = "vars: {a: '{% set a = a %}{{ a }}'}\nsteps:\n- {hosts: h1, run: 'echo {{ a }}', read_only: true}";
    let fault = open(body).and_then(|frame| first_request(&frame, "h1")).unwrap_err();
    assert!(fault.message.contains("the var `a`"), "{fault}");
}

#[test]
fn a_block_hands_its_keys_down_and_adds_its_condition() {
    let plan = planned(
        "steps:
- {id: a, hosts: h1, run: a, read_only: true}
- {id: b, hosts: h1, run: b, read_only: true}
- hosts: all
  when: inventory_hostname == 'h2'
  needs: [a]
  block:
  - {run: c, read_only: true}
  - {id: own_hosts, hosts: h1, run: d, read_only: true}
  - {id: own_when, when: inventory_hostname == 'h1', run: e, read_only: true}
  - {allow_empty: true, block: [{id: nowhere, hosts: [], run: f, read_only: true}, {run: g, read_only: true}]}
- when: 'false'
  block: [{id: unread, when: hostvars.h1.absent, hosts: h1, run: h, read_only: true}]
- {id: last, hosts: h1, run: i, read_only: true}",
    );
    assert_eq!(tasks(&plan), ["a h1: a", "b h1: b", "step3 h2: c", "step7 h2: g", "last h1: i"]);
    let needs: Vec<String> = plan.steps.iter().map(|step| step.needs.join(",")).collect();
    assert_eq!(needs, ["", "a", "a", "step3", "own_hosts", "own_when", "nowhere", "step7", "unread"]);
}

#[test]
fn anchors_and_merge_keys_still_work() {
    let plan = planned("steps:\n- &look {id: a, hosts: h1, run: x, read_only: true}\n- {<<: *look, id: b}");
    assert_eq!(tasks(&plan), ["a h1: x", "b h1: x"]);
}

#[test]
fn a_required_host_or_node_is_the_steps_host_by_default() {
    let arguments = |step: &str| first_request(&open(&format!("steps: [{step}]")).unwrap(), "h2").unwrap().args;
    assert_eq!(arguments("{hosts: all, kube.drain: {force: true}}"), json!({"node": "h2", "force": true}));
    assert_eq!(arguments("{hosts: all, etcd.member_remove: null}"), json!({"host": "h2"}));
    assert_eq!(arguments("{hosts: all, kube.drain: {node: h1}}"), json!({"node": "h1"}));
    assert_eq!(arguments("{hosts: all, controller_manager.leads: {}}"), json!({}));
}

#[test]
fn faults_name_the_place_the_cause_and_the_next_step() {
    let chain: String = (0..20).map(|n| format!("  v{n}: '{{{{ v{} }}}}'\n", n + 1)).collect();
    let bodies = [
        "vars:\n  a: '{{ b }}'\n  b: ['{{ a }}']\nsteps: [pause: '{{ a }}']",
        "vars: {a: '{{ a.b }}'}\nsteps: [pause: '{{ a }}']",
        &format!("vars:\n{chain}  v20: 1\nsteps: [pause: x]"),
        "params: {a: {}}\nvars: {a: 1}\nsteps: [pause: x]",
        "vars: {item: 1}\nsteps: [pause: x]",
        "vars: [a]\nsteps: [pause: x]",
        "vars: {unused: '{{ 1 | trimm }}'}\nsteps: [pause: x]",
        "vars: {seed: 1}\nsteps: [pause: '{{ sead }}']",
        "vars: {a: '{{ inventory_hostname }}'}\nsteps:\n- {hosts: h1, pause: '{{ a }}'}\n- pause: '{{ a }}'",
        "vars: {a: '{{ steps.two }}'}\nsteps:\n- pause: '{{ a }}'\n- {id: two, pause: x}",
        "vars: {a: '{{ steps.one }}'}\nsteps:\n- {id: one, hosts: h1, \
         run: x, read_only: true}\n- pause: '{{ a.stdot }}'",
        "vars: {a: '{{ cluster.id }}'}\nif_abandoned: '{{ a }}'\nsteps: [pause: x]",
        "steps: [{hosts: all, serial: 1, block: [pause: x]}]",
        "steps: [{id: a, rescue: [], block: [pause: x]}]",
        "steps: [{whne: a, block: []}]",
        "steps: [{blokc: [pause: x]}]",
        "steps: [{when: nope, block: [pause: x, pause: y]}]",
        "steps:\n- {id: a, pause: x}\n- {needs: [], block: [{needs: [a], pause: x}]}",
        "steps:\n- {id: a, pause: x}\n- block: [{id: a, pause: x}]",
        "steps: [kube.drain: {}]",
        "steps: [{hosts: h1, rke2.forget_password: {}}]",
    ];
    let told: Vec<String> = bodies.iter().map(|body| faults(body).join("\n")).collect();
    insta::assert_snapshot!(told.join("\n\n"));
}

#[test]
fn validate_knows_the_fields_of_each_result_and_of_the_cluster() {
    let steps = "steps:
- {id: health, etcd.health: {}}
- {id: part, use: part.yaml, with: {known: a, late: b}}
- {id: echo, hosts: h1, run: 'true', read_only: true}
- {id: get, kube.get: {kind: Pod}, until: 'found and result.objects and steps.get.found'}
- assert: {that: 'READ'}";
    let fault = |read: &str| faults(&steps.replace("READ", read)).concat();
    let good = [
        "steps.health.voters > 1 and steps.health.skipped",
        "steps.get.object.metadata.name",
        "steps.echo.hosts.h1.stdout and steps.echo.hosts.h9 is defined",
        "cluster.members[0].healthy and cluster.hosts.h2.ready and (cluster.hosts | items)",
    ];
    for read in good {
        assert_eq!(fault(read), "", "{read}");
    }
    let bad = [
        ("steps.health.voter", "field of the result of etcd.health `voter`; did you mean `voters`?"),
        ("steps.health.votes | default(0)", "field of the result of etcd.health `votes`"),
        ("steps.part.address", "field of the result of part `address`"),
        ("steps.echo.hosts.h1.stdot", "field of a command's result `stdot`"),
        ("steps.echo.hosts.h9.stdout", "host `h9`"),
        ("cluster.worker", "field of cluster `worker`; did you mean `workers`?"),
        ("cluster.members[0].helthy", "field of cluster `helthy`"),
        ("cluster.hosts.h1.redy", "field of cluster `redy`"),
    ];
    for (read, expected) in bad {
        assert!(fault(read).starts_with(&format!("8: unknown {expected}")), "{}", fault(read));
    }
    assert!(faults(&steps.replace("'found and", "'fuond and").replace("READ", "true")).concat().contains("`fuond`"));
}
