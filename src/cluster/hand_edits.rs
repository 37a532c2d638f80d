//! What a node's files have that kubeadm would not write again.

use super::facts::Flags;
use super::likeness;
use crate::model::{Value, yaml};

/// The flags that kubeadm gives etcd, in any release.
const ETCD_FLAGS: &str = "advertise-client-urls cert-file client-cert-auth data-dir experimental-initial-corrupt-check \
    experimental-watch-progress-notify-interval feature-gates initial-advertise-peer-urls initial-cluster initial-cluster-state \
    key-file listen-client-urls listen-metrics-urls listen-peer-urls name peer-cert-file peer-client-cert-auth peer-key-file \
    peer-trusted-ca-file snapshot-count trusted-ca-file watch-progress-notify-interval";
/// kubeadm sets these for each node.
const KUBELETS_OWN: [&str; 2] = ["containerRuntimeEndpoint", "resolvConf"];

/// The new side of each manifest in the output of `kubeadm upgrade diff`, given all of it as context.
pub fn generated(diff: &str) -> Vec<Value> {
    let text = |hunk: &str| {
        hunk.lines().skip(1).filter_map(|line| line.strip_prefix(['+', ' '])).collect::<Vec<_>>().join("\n")
    };
    diff.split("\n+++ ")
        .skip(1)
        .filter_map(|hunk| Some(yaml::parse("", &text(hunk)).ok()?.value()))
        .filter(|pod| pod["kind"] == "Pod")
        .collect()
}

fn features(spec: &Value) -> std::collections::BTreeSet<String> {
    let container = &spec["containers"][0];
    let words = container["command"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let servers = words.filter(|word| word.starts_with("--etcd-servers=")).map(str::to_owned);
    likeness::traits(spec)
        .into_iter()
        .chain(servers)
        .chain([format!("the resources {}", container["resources"])])
        .collect()
}

pub fn of_pod(pod: &str, spec: &Value, generated: &Value) -> Vec<String> {
    let (own, kubeadms) = (features(spec), features(generated));
    let name = |flag: &str| flag.split('=').next().unwrap_or_default().to_owned();
    let removed = kubeadms.iter().filter(|it| it.starts_with("--") && !own.iter().any(|other| name(other) == name(it)));
    let added = own.difference(&kubeadms).map(|it| format!("{pod} has {it}"));
    added.chain(removed.map(|it| format!("{pod} does without {it}"))).collect()
}

/// `upgrade diff` leaves etcd out, so its flags are held against kubeadm's own and the configuration's.
pub fn of_etcd(flags: &Flags, config: &Value) -> Vec<String> {
    let (local, text) =
        (&config["etcd"]["local"], |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned));
    let listed = local["extraArgs"].as_array().into_iter().flatten().map(|it| (text(&it["name"]), text(&it["value"])));
    let mapped = local["extraArgs"].as_object().into_iter().flatten().map(|(name, value)| (name.clone(), text(value)));
    let data_dir = local.get("dataDir").map(|dir| ("data-dir".to_owned(), text(dir)));
    let extra = Flags(data_dir.into_iter().chain(listed).chain(mapped).collect());
    let is_kubeadms = |name: &str, value: &str| match name {
        "listen-metrics-urls" => ["http://127.0.0.1:2381", "http://[::1]:2381"].contains(&value),
        "listen-client-urls" => value.split(',').count() == 2,
        "snapshot-count" => value == "10000",
        "feature-gates" => value == "InitialCorruptCheck=true",
        _ => ETCD_FLAGS.split(' ').any(|it| it == name),
    };
    let is_kept =
        |(name, value): &&(String, String)| extra.get(name).map_or(is_kubeadms(name, value), |it| it == value);
    flags.0.iter().filter(|flag| !is_kept(flag)).map(|(name, value)| format!("etcd has --{name}={value}")).collect()
}

/// A setting that one side lacks and the other has at its zero is only a difference of releases.
pub fn of_kubelet(own: &Value, shared: &Value) -> Vec<String> {
    fn walk(path: &str, own: &Value, shared: &Value) -> Vec<String> {
        match own {
            Value::Object(fields) => {
                fields.iter().flat_map(|(key, it)| walk(&format!("{path}.{key}"), it, &shared[key])).collect()
            }
            _ if own == shared || KUBELETS_OWN.iter().any(|key| path.ends_with(key)) => Vec::new(),
            _ if shared.is_null() && ["0", "\"0\"", "\"0s\"", "\"\""].contains(&&*own.to_string()) => Vec::new(),
            _ => vec![format!("kubelet's config.yaml has {}: {own}", path.trim_start_matches('.'))],
        }
    }
    if own.is_object() { walk("", own, shared) } else { Vec::new() }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_flag_that_was_added_changed_or_removed_is_named_and_an_order_is_not() {
        let made = generated(
            "--- /dev/null\n+++ new manifest\n@@ -1 +1,3 @@\n kind: Pod\n-spec: {}\n+spec: {containers: [{command: [x, --a=1, --b=1, --c=1]}]}\n \n",
        );
        let edits = |flags: Value| of_pod("it", &json!({"containers": [{"command": flags}]}), &made[0]["spec"]);
        assert_eq!(edits(json!(["x", "--c=1", "--b=1", "--a=1"])), [""; 0]);
        assert_eq!(
            edits(json!(["x", "--a=2", "--b=1", "--d=1"])),
            ["it has --a=2", "it has --d=1", "it does without --c=1"]
        );
    }

    #[test]
    fn what_the_configuration_holds_is_no_hand_edit() {
        let flags = Flags(
            [("name", "a"), ("quota", "8"), ("data-dir", "/x"), ("snapshot-count", "1")]
                .map(|(a, b)| (a.into(), b.into()))
                .into(),
        );
        let config =
            json!({"etcd": {"local": {"dataDir": "/var/lib/etcd", "extraArgs": [{"name": "quota", "value": "8"}]}}});
        assert_eq!(of_etcd(&flags, &config), ["etcd has --data-dir=/x", "etcd has --snapshot-count=1"]);
        let own = json!({"maxPods": 200, "resolvConf": "/r", "logging": {"flush": 0}, "a": {"b": true}});
        assert_eq!(of_kubelet(&own, &json!({"a": {"b": true}})), ["kubelet's config.yaml has maxPods: 200"]);
    }
}
