//! Each template gives what Ansible gives, or is refused with a hint. `tests/record-ansible` records Ansible's answers.

use serde::Deserialize;
use serde_json::json;

use super::Inventory;
use crate::model::Value;
use crate::model::fault::Result;
use crate::model::template::{self, Context, Syntax};

const CASES: &str = include_str!("../../tests/fixtures/templates/cases.txt");
const ANSWERS: &str = include_str!("../../tests/fixtures/templates/answers.jsonl");
const VARIABLES: &str = include_str!("../../tests/fixtures/templates/variables.json");

/// Where a runbook keeps Jinja's reading, because runbooks rely on it. docs/templates.md lists these.
const KEPT: [&str; 2] = [r"{{ names | join('\n') }}", "{% if enabled %}⏎a⏎{% endif %}⏎b⏎"];

/// The same, if the value is a parameter's and not a host's variable.
const KEPT_FOR_PARAMETERS: [&str; 4] = [
    "on={{ enabled }}",
    "list={{ names }}",
    "map={{ labels }}",
    "{% if enabled %}{{ names }}{% else %}{{ others }}{% endif %}",
];

#[derive(Deserialize)]
struct Answer {
    case: String,
    #[serde(default)]
    value: Value,
    #[serde(default)]
    fails: bool,
}

fn answers() -> Vec<Answer> {
    ANSWERS.lines().skip(1).map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn variables() -> Value {
    serde_json::from_str(VARIABLES).unwrap()
}

fn in_runbook(case: &str, scope: &Context) -> Result<Value> {
    if let Some(condition) = case.strip_prefix("when: ") {
        template::lookups(condition, Syntax::Expression)?;
        return template::condition(condition, scope).map(Value::from);
    }
    template::lookups(case, Syntax::Text)?;
    template::render(&case.into(), scope).map(|traced| traced.value)
}

fn inventory_with(case: &str) -> std::sync::Arc<Inventory> {
    let mut variables = variables();
    variables["case"] = case.into();
    let text = json!({"all": {"hosts": {"h": variables}}}).to_string();
    Inventory::parse("/nowhere/hosts.json".as_ref(), &text).unwrap()
}

/// Fails on another value, unless the case is among `kept`. Gives the counts, and each refusal.
fn compare(answers: &[Answer], kept: &[&str], render: impl Fn(&str) -> Result<Value>) -> String {
    let mut refusals = Vec::new();
    let mut different = Vec::new();
    let mut failing = 0;
    for Answer { case, value, fails } in answers {
        match render(&case.replace('⏎', "\n")) {
            Ok(ours) if (ours == *value && !fails) != kept.contains(&case.as_str()) => {}
            Ok(ours) => different.push(format!("{case} gives {ours}, and in Ansible {value}")),
            Err(fault) => {
                let hint = fault.hint.as_ref().unwrap();
                failing += usize::from(*fails);
                refusals.extend((!fails).then(|| format!("{case}\n    {}; {hint}\n", fault.message)));
            }
        }
    }
    assert!(different.is_empty(), "\n{}", different.join("\n"));
    let same = answers.len() - failing - refusals.len() - kept.len();
    let counts = format!("{same} same, {failing} fail in both, {} refused, {} kept", refusals.len(), kept.len());
    format!("{counts}\n\n{}", refusals.concat())
}

#[test]
fn each_case_has_an_answer() {
    let cases: Vec<&str> = CASES.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    assert_eq!(cases, answers().iter().map(|answer| &answer.case).collect::<Vec<_>>(), "run tests/record-ansible");
}

#[test]
fn templates_in_an_inventory() {
    let mut answers = answers();
    answers.retain(|answer| !answer.case.starts_with("when: "));
    let render = |case: &str| inventory_with(case).value(Some("h"), "case").map(Option::unwrap);
    insta::assert_snapshot!(compare(&answers, &[], render));
}

#[test]
fn templates_in_a_runbook() {
    let of_host = template::with_host(template::context(json!({})), inventory_with("").host_context("h"));
    let of_parameters = template::context(variables());
    let kept = [&KEPT[..], &KEPT_FOR_PARAMETERS].concat();
    let with_parameters = compare(&answers(), &kept, |case| in_runbook(case, &of_parameters));
    let with_host = compare(&answers(), &KEPT, |case| in_runbook(case, &of_host));
    let counts = with_parameters.lines().next().unwrap();
    insta::assert_snapshot!(format!("As parameters: {counts}\nAs a host's variables: {with_host}"));
}
