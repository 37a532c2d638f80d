//! What a cluster has that `kubeadm upgrade` would not write again.

pub mod addons;
pub mod corefile;
pub mod etcd;
pub mod fields;
pub mod pods;
pub mod storage;

use crate::model::Value;

/// kubeadm sets these for each node.
const KUBELETS_OWN: [&str; 2] = ["containerRuntimeEndpoint", "resolvConf"];

/// The registry from which kubeadm takes the image of a component, given that component's part of the configuration.
pub fn image_repository<'a>(component: &'a Value, config: &'a Value) -> &'a str {
    component["imageRepository"].as_str().or(config["imageRepository"].as_str()).unwrap_or("*")
}

/// With this gate, kubeadm gives each static pod a user that only the host knows.
pub fn is_rootless(config: &Value) -> bool {
    config["featureGates"]["RootlessControlPlane"] == true
}

/// A setting that one side lacks and the other has at its zero is only a difference of versions.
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
    use super::*;
    use serde_json::json;

    #[test]
    fn what_the_shared_configuration_holds_is_no_edit_of_kubelets() {
        let own = json!({"maxPods": 200, "resolvConf": "/r", "logging": {"flush": 0}, "a": {"b": true}});
        assert_eq!(of_kubelet(&own, &json!({"a": {"b": true}})), ["kubelet's config.yaml has maxPods: 200"]);
    }
}
