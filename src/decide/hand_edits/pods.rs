//! The API server's, the controller-manager's and the scheduler's manifests, held against `kubeadm upgrade diff`.

use std::collections::BTreeSet;

use super::fields::{self, Field, Stock};
use crate::layout::kubeadm::manifest_patches;
use crate::model::{Value, yaml};

/// What `features` compares, with allowance for each host's address and system directories.
const FEATURES: [&str; 6] = [".command[", ".args[", ".image.", ".resources.", ".volumeMounts[", ".volumes["];

/// The new side of each manifest in the output of `kubeadm upgrade diff`, given all of it as context.
/// A manifest that would not change is left out. `None` if the output is not understood.
pub fn generated(diff: &str) -> Option<Vec<Value>> {
    let pod = |hunk: &str| {
        let lines: Vec<&str> = hunk.lines().skip(1).filter_map(|line| line.strip_prefix(['+', ' '])).collect();
        Some(yaml::parse("", &lines.join("\n")).ok()?.value()).filter(|pod| pod["kind"] == "Pod")
    };
    diff.split("\n+++ ").skip(1).map(pod).collect()
}

fn features(spec: &Value) -> BTreeSet<String> {
    let container = &spec["containers"][0];
    let words = container["command"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let servers = words.filter(|word| word.starts_with("--etcd-servers=")).map(str::to_owned);
    let mut features = manifest_patches::settings(spec);
    // The fields name the variables, and see a changed value too.
    features.retain(|feature| !feature.starts_with("the variable "));
    features.extend(servers);
    features.insert(format!("the resources {}", container["resources"]));
    features
}

fn other_fields(spec: &Value, config: &Value) -> Vec<Field> {
    let mut fields = fields::of(spec);
    fields.retain(|field| !FEATURES.iter().any(|part| format!(".{}.", field.path).contains(part)));
    if super::is_rootless(config) {
        fields.retain(|field| !field.path.contains("securityContext."));
    }
    fields
}

pub fn edits(pod: &str, spec: &Value, generated: &Value, config: &Value) -> Vec<String> {
    let own = features(spec);
    let kubeadms = features(generated);
    let name = |flag: &str| flag.split('=').next().unwrap_or_default().to_owned();
    let removed = kubeadms.iter().filter(|it| it.starts_with("--") && !own.iter().any(|other| name(other) == name(it)));
    let mut edits: Vec<String> = own.difference(&kubeadms).map(|it| format!("{pod} has {it}")).collect();
    edits.extend(removed.map(|it| format!("{pod} does not have {it}")));
    let mut stock = Stock::default();
    for field in other_fields(generated, config) {
        // kubeadm passes on the proxy variables of whichever shell it is run from.
        let list = if field.path.contains(".env[") { &mut stock.optional } else { &mut stock.required };
        list.push(field);
    }
    edits.extend(stock.edits(pod, &other_fields(spec, config)));
    edits
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    const DIFF: &str = "--- /dev/null\n+++ new manifest\n@@ -1 +1,3 @@\n kind: Pod\n-spec: {}\n\
        +spec: {containers: [{name: c, command: [x, --a=1, --b=1], livenessProbe: {failureThreshold: 8}}]}\n \n";

    #[test]
    fn what_was_added_changed_or_removed_is_named_and_an_order_is_not() {
        let made = generated(DIFF).unwrap();
        for (key, value, expected) in [
            ("command", json!(["x", "--b=1", "--a=1"]), vec![]),
            ("command", json!(["x", "--a=2", "--d=1"]), vec!["it has --a=2", "it has --d=1", "it does not have --b=1"]),
            ("env", json!([{"name": "GOGC", "value": "50"}]), vec!["it has containers[c].env[GOGC].value"]),
            (
                "livenessProbe",
                json!({"failureThreshold": 20}),
                vec!["it has containers[c].livenessProbe.failureThreshold: 20"],
            ),
        ] {
            let mut spec = made[0]["spec"].clone();
            spec["containers"][0][key] = value;
            assert_eq!(edits("it", &spec, &made[0]["spec"], &Value::Null), expected);
        }
    }

    #[test]
    fn output_that_is_not_understood_is_not_taken_for_no_difference() {
        assert_eq!(generated(""), Some(Vec::new()));
        assert_eq!(generated("--- a\n+++ new manifest\n@@ -1 +1 @@\n+words\n"), None);
    }
}
