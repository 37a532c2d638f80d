//! Workloads and ConfigMaps that name an API server which is about to go, and that no runbook rewrites.

use std::collections::BTreeSet;

use super::mention::{Mention, Move};
use crate::model::shell::quote;
use crate::model::{Value, text};

pub const WORKLOADS: [&str; 3] = ["daemonset", "deployment", "statefulset"];
pub const CONFIG_MAP: &str = "configmap";
/// `kubeadm.repoint_cluster` rewrites these.
const REWRITTEN: [(&str, &str); 3] =
    [("kube-public", "cluster-info"), ("kube-system", "kubeadm-config"), ("kube-system", "kube-proxy")];

pub struct Object {
    pub kind: &'static str,
    pub body: Value,
}

/// An object that names the old address.
pub struct Dependent {
    /// What names which address, and where.
    pub evidence: String,
    /// A line of shell that corrects it. It shows no value of the object, as those may be secret.
    pub command: String,
}

struct Setting<'a> {
    place: String,
    name: &'a str,
    text: &'a str,
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

impl Object {
    fn metadata(&self, field: &str) -> &str {
        self.body["metadata"][field].as_str().unwrap_or_default()
    }

    fn reference(&self) -> String {
        format!("-n {} {}/{}", quote(self.metadata("namespace")), self.kind, quote(self.metadata("name")))
    }

    fn is_rewritten(&self) -> bool {
        self.kind == CONFIG_MAP && REWRITTEN.contains(&(self.metadata("namespace"), self.metadata("name")))
    }

    fn settings(&self) -> Vec<Setting<'_>> {
        let mut settings = Vec::new();
        for (name, text) in self.body["data"].as_object().into_iter().flatten() {
            settings.push(Setting { place: format!("the key {name}"), name, text: text.as_str().unwrap_or_default() });
        }
        let pod = &self.body["spec"]["template"]["spec"];
        for container in items(&pod["initContainers"]).chain(items(&pod["containers"])) {
            for variable in items(&container["env"]) {
                let name = variable["name"].as_str().unwrap_or_default();
                let text = variable["value"].as_str().unwrap_or_default();
                settings.push(Setting { place: format!("the variable {name}"), name, text });
            }
            let place = format!("the arguments of {}", container["name"].as_str().unwrap_or_default());
            let mut flag = "";
            for text in items(&container["command"]).chain(items(&container["args"])).filter_map(Value::as_str) {
                settings.push(Setting { place: place.clone(), name: flag, text });
                flag = text;
            }
        }
        settings
    }

    fn reads(&self, map: &Object) -> bool {
        map.kind == CONFIG_MAP
            && self.metadata("namespace") == map.metadata("namespace")
            && refers_to(&self.body["spec"]["template"], map.metadata("name"))
    }
}

fn refers_to(value: &Value, config_map: &str) -> bool {
    let is_reference = |key: &str| matches!(key, "configMap" | "configMapRef" | "configMapKeyRef");
    let mut fields = value.as_object().into_iter().flatten();
    fields.any(|(key, inner)| is_reference(key) && inner["name"] == config_map || refers_to(inner, config_map))
        || items(value).any(|inner| refers_to(inner, config_map))
}

pub fn find(objects: &[Object], change: &Move) -> Vec<Dependent> {
    // The operator's kubeconfig may name the old endpoint too, which may be dead.
    let kubectl = match change.endpoint {
        Some(_) => format!("kubectl --server {}", quote(&change.to.url())),
        None => "kubectl".to_owned(),
    };
    let mut dependents = Vec::new();
    for object in objects.iter().filter(|object| !object.is_rewritten()) {
        let mut locations = BTreeSet::new();
        let mut mentions = BTreeSet::new();
        for setting in object.settings() {
            for mention in change.mentions(setting.name, setting.text) {
                locations.insert(setting.place.clone());
                mentions.insert(mention);
            }
        }
        if mentions.is_empty() {
            continue;
        }
        let mut evidence = format!(
            "the {} {}/{} refers to {} in {}",
            object.kind,
            object.metadata("namespace"),
            object.metadata("name"),
            text::list(&mentions.iter().map(|mention| &mention.old).collect::<Vec<_>>()),
            text::list(&Vec::from_iter(locations))
        );
        if mentions.iter().any(|mention| mention.needs_port) {
            evidence += &format!("; also change the separate port setting to {} by hand", change.to.port);
        }
        dependents.push(Dependent { evidence, command: command(&kubectl, object, &mentions, objects) });
    }
    dependents
}

fn command(kubectl: &str, object: &Object, mentions: &BTreeSet<Mention>, all: &[Object]) -> String {
    let script: Vec<String> = mentions.iter().map(Mention::substitution).collect();
    let force = if object.body["immutable"] == true { " --force" } else { "" };
    let mut command = format!(
        "{kubectl} get {} -o yaml | sed -E {} | {kubectl} replace{force} -f -",
        object.reference(),
        quote(&script.join("; "))
    );
    for reader in all.iter().filter(|workload| workload.reads(object)) {
        command += &format!(" && {kubectl} rollout restart {}", reader.reference());
    }
    command
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decide::scheduling::tests::object;
    use crate::formats::address::Address;

    #[test]
    fn each_object_gets_one_command_and_a_config_map_restarts_its_readers() {
        let objects = [
            (CONFIG_MAP, "{metadata: {namespace: kube-system, name: kube-proxy}, data: {k: '10.0.0.1:6443'}}"),
            (CONFIG_MAP, "{metadata: {namespace: cni, name: config}, data: {k8s-service-host: 10.0.0.1}}"),
            (
                "daemonset",
                "{metadata: {namespace: cni, name: agent}, spec: {template: {spec: {volumes: [{configMap: {name: config}}],
                  initContainers: [{name: wait, args: [--master, 'https://me:secret@10.0.0.1:6443']}]}}}}",
            ),
        ];
        let objects = objects.map(|(kind, text)| Object { kind, body: object(text) });
        let [old, to] = ["10.0.0.1", "lb:443"].map(|text| Address::parse(text).unwrap());
        let found = find(&objects, &Move { from: vec![old], endpoint: None, to });
        assert_eq!(
            found.iter().map(|it| it.evidence.as_str()).collect::<Vec<_>>(),
            [
                "the configmap cni/config refers to 10.0.0.1 in the key k8s-service-host; \
                 also change the separate port setting to 443 by hand",
                "the daemonset cni/agent refers to 10.0.0.1:6443 in the arguments of wait"
            ]
        );
        assert!(found[0].command.ends_with("replace -f - && kubectl rollout restart -n cni daemonset/agent"));
        assert!(!found[1].command.contains("secret") && !found[1].command.contains("restart"));
    }
}
