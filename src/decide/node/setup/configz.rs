//! Compares the settings that two kubelets run with.

use std::collections::BTreeSet;

use crate::model::Value;

/// These follow from the host, and not from the cluster.
pub const OWN_SETTINGS: [&str; 8] = [
    "address",
    "healthzBindAddress",
    "containerRuntimeEndpoint",
    "resolvConf",
    "providerID",
    "registerWithTaints",
    "tlsCertFile",
    "tlsPrivateKeyFile",
];

/// A line for each setting that differs. Between two versions of kubelet, a setting that only one has does not count.
pub fn differences(own: &Value, peers: &Value, is_same_version: bool) -> Vec<String> {
    fn walk(path: &str, own: &Value, peers: &Value, is_same_version: bool) -> Vec<String> {
        match (own, peers) {
            (Value::Object(one), Value::Object(other)) => {
                let keys: BTreeSet<&String> = one.keys().chain(other.keys()).collect();
                let shared = keys.into_iter().filter(|key| !path.is_empty() || !OWN_SETTINGS.contains(&key.as_str()));
                shared.flat_map(|key| walk(&format!("{path}.{key}"), &own[key], &peers[key], is_same_version)).collect()
            }
            _ if own == peers || !is_same_version && (own.is_null() || peers.is_null()) => Vec::new(),
            _ => vec![format!("{} is {own}, not {peers}", path.trim_start_matches('.'))],
        }
    }
    walk("", own, peers, is_same_version)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn only_the_clusters_settings_count() {
        let peers = json!({"address": "10.0.0.2", "maxPods": 77, "kubeReserved": {"cpu": "100m"}, "new": 1});
        let own = json!({"address": "10.0.0.4", "maxPods": 110, "kubeReserved": {"cpu": "100m"}});
        assert_eq!(differences(&own, &peers, true), ["maxPods is 110, not 77", "new is null, not 1"]);
        assert_eq!(differences(&own, &peers, false), ["maxPods is 110, not 77"]);
        assert!(differences(&peers, &peers, true).is_empty());
    }
}
