//! Whether kubeadm's new manifest may take the place of a node's own.

use std::collections::BTreeSet;

use crate::decide::hand_edits::pods;
use crate::formats::manifest;
use crate::layout::kubeadm::{API_SERVER, ETCD};
use crate::model::fault::{Fault, Result};
use crate::model::{Value, yaml};

/// The flags that a join or a restore has set for this member, and that kubeadm cannot know.
const MEMBERSHIP: [&str; 3] = ["name", "initial-cluster", "initial-cluster-state"];

/// The flags by which a cluster finds and reads its data, or its clients find it.
const FIXED: [(&str, &str); 8] = [
    (API_SERVER, "encryption-provider-config"),
    (API_SERVER, "etcd-servers"),
    (API_SERVER, "etcd-servers-overrides"),
    (API_SERVER, "etcd-prefix"),
    (API_SERVER, "secure-port"),
    (API_SERVER, "service-cluster-ip-range"),
    (ETCD, "data-dir"),
    (ETCD, "wal-dir"),
];

pub fn spec(manifest: &str) -> Value {
    yaml::parse("", manifest).map(|pod| pod.value()["spec"].clone()).unwrap_or_default()
}

/// kubeadm's manifest for a new cluster, made to fit this node's member.
pub fn for_node(pod: &str, generated: &str, own: &str) -> Result<String> {
    let flags = manifest::flags(own).unwrap_or_default();
    let mut text = generated.to_owned();
    for flag in MEMBERSHIP.into_iter().filter(|_| pod == ETCD) {
        if let Some(value) = flags.get(flag) {
            text = manifest::with_flag(&text, flag, Some(value), "initial-cluster")?;
        }
    }
    Ok(text)
}

/// The spec without the flags, variables and volumes of these names.
fn without(manifest: &str, names: &BTreeSet<&str>) -> Value {
    let mut spec = spec(manifest);
    for list in ["/containers/0/command", "/containers/0/env", "/containers/0/volumeMounts", "/volumes"] {
        let Some(items) = spec.pointer_mut(list).and_then(Value::as_array_mut) else { continue };
        items.retain(|item| {
            let flag = item.as_str().and_then(|word| word.strip_prefix("--")?.split('=').next());
            flag.or(item["name"].as_str()).is_none_or(|name| !names.contains(name))
        });
    }
    spec
}

/// The hand edits in `own` that `new` lacks. What the patch `mentions` is meant to change.
pub fn lost_edits(pod: &str, own: &str, new: &str, mentions: &BTreeSet<&str>, configuration: &Value) -> Vec<String> {
    pods::edits(pod, &without(own, mentions), &without(new, mentions), configuration)
}

/// Refuses to change such a flag or its mount, whether the patch does so or kubeadm would drop a hand edit.
pub fn require_same_data(pod: &str, own: &str, new: &str) -> Result<()> {
    Fault::all(FIXED.into_iter().filter(|(of, _)| *of == pod).filter_map(|(_, flag)| {
        let setting = |text: &str| {
            let value = manifest::flags(text)?.get(flag)?.to_owned();
            Some((manifest::host_path(text, &value), value))
        };
        let hint = match setting(own) {
            _ if setting(own) == setting(new) => return None,
            Some((_, value)) => format!("to keep it, put `{flag}: {value}` and any volume that it needs in the patch"),
            None if flag == "encryption-provider-config" => "use rotate-encryption-key".to_owned(),
            None => "take it out of the patch and of kubeadm-config".to_owned(),
        };
        Some(Fault::new(format!("--{flag} of {pod}, or its volume, would change, which is not safe")).hint(hint))
    }))
}

/// Whether the two run the same, whatever the order of their lists.
pub fn are_equal(own: &str, new: &str) -> bool {
    let sorted = |manifest: &str| {
        let mut spec = spec(manifest);
        spec.sort_all_objects();
        for list in ["/containers/0/command", "/containers/0/env", "/containers/0/volumeMounts", "/volumes"] {
            if let Some(items) = spec.pointer_mut(list).and_then(Value::as_array_mut) {
                // The values of a repeated flag keep their order, which can matter.
                items.sort_by_key(|item| item.to_string().split('=').next().map(str::to_owned));
            }
        }
        spec
    };
    sorted(own) == sorted(new)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pod(flags: &str) -> String {
        let flags: String = flags.split(' ').map(|flag| format!("    - --{flag}\n")).collect();
        format!("spec:\n  containers:\n  - name: it\n    command:\n    - it\n{flags}")
    }

    #[test]
    fn only_an_edit_that_the_patch_does_not_mention_is_lost() {
        for (own, new, lost) in [
            ("a=1 v=2", "a=1 v=5", vec![]),
            ("a=1", "a=1 v=5", vec![]),
            ("a=1 mine=1", "a=1 v=5", vec!["it has --mine=1"]),
            ("v=2", "a=1 v=5", vec!["it does not have --a=1"]),
        ] {
            assert_eq!(lost_edits("it", &pod(own), &pod(new), &["v"].into(), &Value::Null), lost);
        }
        assert!(are_equal(&pod("a=1 b=2"), &pod("b=2 a=1")) && !are_equal(&pod("a=1 a=2"), &pod("a=2 a=1")));
    }

    #[test]
    fn the_way_to_the_data_never_changes() {
        let stored_in = |path: &str| {
            format!(
                "spec: {{containers: [{{command: [--data-dir=/d], volumeMounts: [{{name: d, mountPath: /d}}]}}],
                  volumes: [{{name: d, hostPath: {{path: {path}}}}}]}}"
            )
        };
        for (component, own, new, is_allowed) in [
            (API_SERVER, pod("encryption-provider-config=/e"), pod("encryption-provider-config=/e v=2"), true),
            (API_SERVER, pod("encryption-provider-config=/e"), pod("v=2"), false),
            (API_SERVER, pod("v=2"), pod("etcd-prefix=/x"), false),
            (ETCD, stored_in("/ssd"), stored_in("/ssd"), true),
            (ETCD, stored_in("/ssd"), stored_in("/d"), false),
        ] {
            assert_eq!(require_same_data(component, &own, &new).is_ok(), is_allowed, "{own} to {new}");
        }
        assert_eq!(spec("no pod"), Value::Null);
    }

    #[test]
    fn a_member_keeps_its_name_and_its_peers() {
        let own = pod("initial-cluster=a=u,b=v initial-cluster-state=existing name=b");
        assert_eq!(for_node(ETCD, &pod("initial-cluster=host=v name=host"), &own).unwrap(), own);
    }
}
