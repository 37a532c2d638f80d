//! etcd's manifest. `kubeadm upgrade diff` leaves it out, so it is held against what any version of kubeadm writes.

use serde_json::json;

use super::fields::{self, Stock};
use crate::formats::flags::Flags;
use crate::layout::paths::{DEFAULT_ETCD_DIR, KUBEADM_PKI};
use crate::model::Value;

/// kubeadm gives these a value of its own, which is not known here or does not matter.
/// `upgrade.etcd_storage` answers for `data-dir`.
const ANY_VALUE: [&str; 6] = [
    "advertise-client-urls",
    "data-dir",
    "initial-advertise-peer-urls",
    "initial-cluster",
    "initial-cluster-state",
    "name",
];
/// Each flag that names a certificate or a key, and its file in etcd's directory of certificates.
const CERTIFICATES: [(&str, &str); 6] = [
    ("cert-file", "server.crt"),
    ("key-file", "server.key"),
    ("trusted-ca-file", "ca.crt"),
    ("peer-cert-file", "peer.crt"),
    ("peer-key-file", "peer.key"),
    ("peer-trusted-ca-file", "ca.crt"),
];
const AUTHENTICATION: [&str; 2] = ["client-cert-auth", "peer-client-cert-auth"];

/// The flags in `etcd.local.extraArgs`, which is a mapping up to v1beta3 and a list since.
pub fn configured_flags(config: &Value) -> Flags {
    let extra = &config["etcd"]["local"]["extraArgs"];
    let text = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
    let listed = extra.as_array().into_iter().flatten().map(|it| (text(&it["name"]), text(&it["value"])));
    let mapped = extra.as_object().into_iter().flatten().map(|(name, value)| (name.clone(), text(value)));
    Flags(listed.chain(mapped).collect())
}

pub fn configured_data_dir(config: &Value) -> &str {
    config["etcd"]["local"]["dataDir"].as_str().unwrap_or(DEFAULT_ETCD_DIR)
}

/// A flag without a value is a switch that is on.
fn flags_of(spec: &Value) -> Flags {
    let lists = ["command", "args"].into_iter().filter_map(|key| spec["containers"][0][key].as_array());
    let words = lists.flatten().filter_map(Value::as_str).filter_map(|word| word.strip_prefix("--"));
    let pairs = words.map(|word| word.split_once('=').unwrap_or((word, "true")));
    Flags(pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
}

fn is_kubeadms(name: &str, value: &str, flags: &Flags, certificates: &str) -> bool {
    if let Some((_, file)) = CERTIFICATES.iter().find(|(flag, _)| *flag == name) {
        return value == format!("{certificates}/etcd/{file}");
    }
    match name {
        "client-cert-auth" | "peer-client-cert-auth" | "experimental-initial-corrupt-check" => value == "true",
        "experimental-watch-progress-notify-interval" | "watch-progress-notify-interval" => value == "5s",
        "feature-gates" => value == "InitialCorruptCheck=true",
        "listen-client-urls" => value.split_once(',').is_some_and(|(first, second)| {
            ["https://127.0.0.1:2379", "https://[::1]:2379"].contains(&first) && !second.contains(',')
        }),
        "listen-metrics-urls" => ["http://127.0.0.1:2381", "http://[::1]:2381"].contains(&value),
        "listen-peer-urls" => flags.get("initial-advertise-peer-urls") == Some(value),
        "snapshot-count" => value == "10000",
        _ => ANY_VALUE.contains(&name),
    }
}

fn flag_edits(spec: &Value, config: &Value, certificates: &str) -> Vec<String> {
    let configured = configured_flags(config);
    let flags = flags_of(spec);
    // kubeadm listens on the address that it would advertise, not on one that the configuration has it advertise.
    let is_moved = |name: &str| name == "listen-peer-urls" && configured.get("initial-advertise-peer-urls").is_some();
    let mut edits = Vec::new();
    for (name, value) in &flags.0 {
        let is_kept = match configured.get(name) {
            Some(wanted) => wanted == value,
            None => is_moved(name) || is_kubeadms(name, value, &flags, certificates),
        };
        if !is_kept {
            edits.push(format!("etcd has --{name}={value}"));
        }
    }
    let required = CERTIFICATES.iter().map(|(flag, _)| flag).chain(&AUTHENTICATION);
    edits.extend(required.filter(|name| flags.get(name).is_none()).map(|name| format!("etcd does not have --{name}")));
    edits
}

pub fn edits(spec: &Value, config: &Value) -> Vec<String> {
    let local = &config["etcd"]["local"];
    let certificates = config["certificatesDir"].as_str().unwrap_or(KUBEADM_PKI).trim_end_matches('/');
    let variables = [("repository", super::image_repository(local, config)), ("certificates", certificates)];
    let mut stock = Stock::parse(include_str!("stock/etcd.txt"), &variables);
    if let Some(variables) = local.get("extraEnvs") {
        stock.optional.extend(fields::of(&json!({"containers": [{"name": "etcd", "env": variables}]})));
    }
    let mut fields = fields::of(spec);
    if super::is_rootless(config) {
        fields.retain(|field| !field.path.contains("securityContext."));
    }
    let mut edits = flag_edits(spec, config, certificates);
    edits.extend(stock.edits("etcd", &fields));
    edits
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::yaml;

    const MANIFEST: &str = include_str!("../../../tests/fixtures/kubeadm/etcd.yaml");

    fn edits_after(from: &str, to: &str, local: Value) -> Vec<String> {
        assert!(MANIFEST.contains(from), "{from}");
        let pod = yaml::parse("", &MANIFEST.replacen(from, to, 1)).unwrap().value();
        edits(&pod["spec"], &json!({"imageRepository": "lab.test", "etcd": {"local": local}}))
    }

    #[test]
    fn each_edit_is_named() {
        for (from, to, edit) in [
            ("--snapshot-count=10000", "--snapshot-count=1", "etcd has --snapshot-count=1"),
            ("- etcd\n", "- etcd\n    - --enable-pprof\n", "etcd has --enable-pprof=true"),
            ("    - --client-cert-auth=true\n", "", "etcd does not have --client-cert-auth"),
            ("etcd/peer.key", "own.key", "etcd has --peer-key-file=/etc/kubernetes/pki/own.key"),
            ("memory: 100Mi", "memory: 2Gi", "etcd has containers[etcd].resources.requests.memory: 2Gi"),
            ("    image:", "    env: [{name: A, value: b}]\n    image:", "etcd has containers[etcd].env[A].value"),
            ("path: /etc/kubernetes/pki/etcd", "path: /srv", "etcd has volumes[etcd-certs].hostPath.path: /srv"),
            (
                "  volumes:\n",
                "  volumes:\n  - {name: b, hostPath: {path: /b}}\n",
                "etcd has volumes[b].hostPath.path: /b",
            ),
            ("lab.test/etcd:3.5.16-0", "mirror/etcd:3.5.16-0", "etcd has containers[etcd].image: mirror/etcd:3.5.16-0"),
        ] {
            assert_eq!(edits_after(from, to, json!({})), [edit]);
        }
    }

    #[test]
    fn what_kubeadm_would_write_again_is_no_edit() {
        for (from, to, local) in [
            ("", "", json!({})),
            ("etcd:3.5.16-0", "etcd:3.5.26-0", json!({})),
            ("count=10000", "count=1", json!({"extraArgs": [{"name": "snapshot-count", "value": "1"}]})),
            ("count=10000", "count=1", json!({"extraArgs": {"snapshot-count": "1"}})),
            (
                "    image:",
                "    env: [{name: A, value: b}]\n    image:",
                json!({"extraEnvs": [{"name": "A", "value": "b"}]}),
            ),
            ("lab.test/etcd", "mirror/etcd", json!({"imageRepository": "mirror"})),
        ] {
            assert_eq!(edits_after(from, to, local), [""; 0], "{to}");
        }
    }
}
