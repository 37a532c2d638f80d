//! Whether kube-proxy's pods have read the endpoint that its ConfigMap names. A pod reads it only when it starts.

use jiff::Timestamp;

use crate::model::Value;

pub const KUBECONFIG_KEY: &str = "kubeconfig.conf";

fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}

/// When the kubeconfig was last edited; `None` if it is as it was created.
fn edited_at(config_map: &Value) -> Option<Timestamp> {
    let metadata = &config_map["metadata"];
    let field = format!("f:{KUBECONFIG_KEY}");
    let owners =
        metadata["managedFields"].as_array()?.iter().filter(|entry| !entry["fieldsV1"]["f:data"][&field].is_null());
    let latest = owners.filter_map(|entry| time(&entry["time"])).max()?;
    (latest > time(&metadata["creationTimestamp"])?).then_some(latest)
}

/// `created` are the creation times of the ready pods. A run that was abandoned after its edit leaves older ones.
pub fn has_outdated_pod(config_map: &Value, created: &[Timestamp]) -> bool {
    edited_at(config_map).is_some_and(|edited| created.iter().any(|created| *created <= edited))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_pod_from_before_an_edit_of_the_kubeconfig_is_outdated() {
        let at = |minute: u8| format!("2026-01-01T00:{minute:02}:00Z");
        // The key that was written, when, when the pod was created, and the verdict.
        let cases = [
            ("kubeconfig.conf", 0, 0, false),
            ("kubeconfig.conf", 5, 1, true),
            ("kubeconfig.conf", 5, 5, true),
            ("kubeconfig.conf", 5, 6, false),
            ("config.conf", 5, 1, false),
        ];
        for (key, written, created, expected) in cases {
            let entry = json!({"time": at(written), "fieldsV1": {"f:data": {format!("f:{key}"): {}}}});
            let config_map = json!({"metadata": {"creationTimestamp": at(0), "managedFields": [entry]}});
            assert_eq!(
                has_outdated_pod(&config_map, &[at(created).parse().unwrap()]),
                expected,
                "{key} {written} {created}"
            );
        }
    }
}
