//! The Node of a new control-plane host, made after the old ones in the restored data.

use k8s_openapi::api::core::v1::{Node, Taint};
use serde_json::json;

use crate::formats::flags::Flags;
use crate::model::name::NodeName;
use crate::model::{Fields, Value};

const ROLE: &str = "node-role.kubernetes.io/";
const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";
const NO_BALANCER: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
/// Before 1.34, kubeadm cannot upgrade or reset a node without it.
const CRI_SOCKET: &str = "kubeadm.alpha.kubernetes.io/cri-socket";
const UNINITIALIZED: &str = "node.cloudprovider.kubernetes.io/uninitialized=true:NoSchedule";

/// A label or a taint is passed on if it tells the role, or if people gave it to each of several old nodes.
pub fn new_node(name: &NodeName, old: &[&Node], kubelet: &Flags) -> Value {
    let is_passed_on = |key: &str, count: usize| {
        let is_role = key.starts_with(ROLE) || key == NO_BALANCER;
        is_role && 2 * count >= old.len() || !key.contains("kubernetes.io/") && count == old.len() && count > 1
    };
    let all_labels: Vec<(&String, &String)> =
        old.iter().flat_map(|node| node.metadata.labels.iter().flatten()).collect();
    let mut labels = Fields::from_iter([(CONTROL_PLANE.to_owned(), json!(""))]);
    for label in
        all_labels.iter().filter(|label| is_passed_on(label.0, all_labels.iter().filter(|it| it == label).count()))
    {
        labels.insert(label.0.clone(), json!(label.1));
    }
    let specs = old.iter().filter_map(|node| node.spec.as_ref());
    let all_taints: Vec<&Taint> = specs.flat_map(|spec| spec.taints.iter().flatten()).collect();
    let mut taints = Vec::new();
    for taint in
        all_taints.iter().filter(|taint| is_passed_on(&taint.key, all_taints.iter().filter(|it| it == taint).count()))
    {
        taints.extend(Some(json!(taint)).filter(|taint| !taints.contains(taint)));
    }
    // kubelet applies these flags only to a Node that it creates itself.
    let items = |flag| kubelet.all(flag).flat_map(|list| list.split(','));
    labels.extend(
        items("node-labels").filter_map(|it| it.split_once('=')).map(|(key, value)| (key.to_owned(), json!(value))),
    );
    let is_external = kubelet.get("cloud-provider") == Some("external");
    for (pair, effect) in
        items("register-with-taints").chain(is_external.then_some(UNINITIALIZED)).filter_map(|it| it.rsplit_once(':'))
    {
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        taints.retain(|taint| taint["key"] != key);
        taints.push(json!({"key": key, "value": value, "effect": effect}));
    }
    let socket = old.iter().find_map(|node| node.metadata.annotations.as_ref()?.get(CRI_SOCKET));
    let annotations = Fields::from_iter(socket.map(|socket| (CRI_SOCKET.to_owned(), json!(socket))));
    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels, "annotations": annotations},
        "spec": {"taints": taints, "providerID": kubelet.get("provider-id")},
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_node_gets_the_role_and_what_all_old_ones_shared_but_nothing_of_one_machine() {
        let old = |zone: &str| -> Node {
            let labels = json!({CONTROL_PLANE: "", "team": "a", "rack": zone, "kubernetes.io/arch": "amd64"});
            let taints = [CONTROL_PLANE, "node.kubernetes.io/unreachable"]
                .map(|key| json!({"key": key, "effect": "NoSchedule"}));
            serde_json::from_value(json!({"metadata": {"labels": labels}, "spec": {"taints": taints}})).unwrap()
        };
        let made = new_node(&NodeName::new("n"), &[&old("1"), &old("2")], &Flags::default());
        assert_eq!(made["metadata"]["labels"], json!({CONTROL_PLANE: "", "team": "a"}));
        assert_eq!(made["spec"]["taints"], json!([{"key": CONTROL_PLANE, "effect": "NoSchedule"}]));
        let from_one =
            new_node(&NodeName::new("n"), &[&old("1")], &Flags::of_text("--cloud-provider=external --provider-id=own"));
        assert_eq!(from_one["metadata"]["labels"], json!({CONTROL_PLANE: ""}));
        assert_eq!(from_one["spec"]["taints"][1]["key"], "node.cloudprovider.kubernetes.io/uninitialized");
        assert_eq!(from_one["spec"]["providerID"], "own");
    }
}
