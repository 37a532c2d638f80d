//! What in the cluster still counts on the old CA or the old service-account key.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Pod;

use crate::formats::sections::from_base64;
use crate::formats::{certificate, objects, pods};
use crate::model::Value;
use crate::model::shell::quote;

const TOKEN_MOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// Most clients read the CA only when they start.
fn has_read_the_old_ca(pod: &Pod, since: f64) -> bool {
    let statuses = pod.status.iter().flat_map(|status| status.container_statuses.iter().flatten());
    let started = |name: &str| {
        let status = statuses.clone().find(|status| status.name == name)?;
        Some(status.state.as_ref()?.running.as_ref()?.started_at.as_ref()?.0.as_second() as f64)
    };
    pod.spec.iter().flat_map(|spec| &spec.containers).any(|container| {
        container.volume_mounts.iter().flatten().any(|mount| mount.mount_path == TOKEN_MOUNT)
            && started(&container.name).is_some_and(|started| started < since.floor())
    })
}

fn restart_command(pod: &Pod) -> String {
    let owner = pod.metadata.owner_references.iter().flatten().find(|owner| owner.controller == Some(true));
    let hash = pod.metadata.labels.as_ref().and_then(|labels| labels.get("pod-template-hash"));
    let deployment = owner.zip(hash).and_then(|(owner, hash)| owner.name.strip_suffix(&format!("-{hash}")));
    let command = match (deployment, owner) {
        (Some(name), _) => format!("rollout restart deployment/{}", quote(name)),
        (None, Some(owner)) if ["DaemonSet", "StatefulSet"].contains(&owner.kind.as_str()) => {
            format!("rollout restart {}/{}", owner.kind.to_lowercase(), quote(&owner.name))
        }
        (None, Some(_)) => format!("delete pod {}", quote(objects::name(&pod.metadata))),
        (None, None) => {
            format!("get pod {} # It has no controller: create it again.", quote(objects::name(&pod.metadata)))
        }
    };
    format!("kubectl -n {} {command}", quote(objects::namespace(&pod.metadata)))
}

/// One command for each workload with a container that has a service account, and that started before `since`.
pub fn restart_commands(all: &[Pod], since: f64) -> BTreeSet<String> {
    let stays = |pod: &&Pod| !pods::is_mirror(pod) && pod.metadata.deletion_timestamp.is_none();
    all.iter().filter(stays).filter(|pod| has_read_the_old_ca(pod, since)).map(restart_command).collect()
}

/// Whether a webhook configuration, an APIService or a CustomResourceDefinition trusts one of these CAs.
pub fn trusts(object: &Value, cas: &str) -> bool {
    let of_webhooks = object["webhooks"].as_array().into_iter().flatten().map(|webhook| &webhook["clientConfig"]);
    let spec = &object["spec"];
    let clients = of_webhooks.chain([spec, &spec["conversion"]["webhook"]["clientConfig"]]);
    let old = certificate::key_pins(cas);
    let bundles = clients.filter_map(|client| client["caBundle"].as_str()).map(from_base64);
    bundles.flat_map(|pem| certificate::key_pins(&String::from_utf8_lossy(&pem))).any(|pin| old.contains(&pin))
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde_json::json;

    use super::*;
    use crate::decide::etcd::sample::{CA, FOREIGN_CA};

    #[test]
    fn only_a_pod_with_a_service_account_that_started_before_is_listed() {
        let pod = |owner: Value, mount: &str, started: &str| -> Pod {
            serde_json::from_value(json!({
                "metadata": {"name": "p", "namespace": "n", "labels": {"pod-template-hash": "5f"}, "ownerReferences": owner},
                "spec": {"containers": [{"name": "c", "volumeMounts": [{"name": "v", "mountPath": mount}]}]},
                "status": {"containerStatuses": [{"name": "c", "image": "", "imageID": "", "ready": true, "restartCount": 0,
                    "state": {"running": {"startedAt": format!("1970-01-01T00:00:{started}Z")}}}]},
            }))
            .unwrap()
        };
        let owner = |kind, name| json!([{"apiVersion": "", "uid": "", "controller": true, "kind": kind, "name": name}]);
        let pods = [
            pod(owner("ReplicaSet", "web-5f"), TOKEN_MOUNT, "10"),
            pod(owner("ReplicaSet", "web-5f"), TOKEN_MOUNT, "11"),
            pod(owner("StatefulSet", "db"), TOKEN_MOUNT, "10"),
            pod(owner("DaemonSet", "restarted"), TOKEN_MOUNT, "20"),
            pod(owner("DaemonSet", "no-token"), "/data", "10"),
        ];
        assert_eq!(
            Vec::from_iter(restart_commands(&pods, 20.5)),
            ["kubectl -n n rollout restart deployment/web", "kubectl -n n rollout restart statefulset/db"]
        );
    }

    #[test]
    fn a_bundle_is_found_in_each_kind() {
        let client = json!({"caBundle": BASE64_STANDARD.encode(CA)});
        for object in [
            json!({"webhooks": [{}, {"clientConfig": client}]}),
            json!({"spec": client}),
            json!({"spec": {"conversion": {"webhook": {"clientConfig": client}}}}),
        ] {
            assert!(trusts(&object, CA) && !trusts(&object, FOREIGN_CA));
        }
    }
}
