//! A part of a ClusterConfiguration, and its merge into the whole.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use serde_json::json;

use crate::layout::kubeadm::api_version::KubeadmApiVersion;
use crate::layout::kubeadm::certificates::Server;
use crate::layout::kubeadm::{API_SERVER, CONTROLLER_MANAGER, ETCD, SCHEDULER};
use crate::model::fault::{Fault, Result};
use crate::model::{Fields, Value, text};

/// Each pod, its place in the configuration, and how Kubespray's variables for it are named.
const COMPONENTS: [(&str, &str, &str); 4] = [
    (API_SERVER, "apiServer", "`kube_kubeadm_apiserver_extra_args` or `apiserver_extra_volumes`"),
    (
        CONTROLLER_MANAGER,
        "controllerManager",
        "`kube_kubeadm_controller_extra_args` or `controller_manager_extra_volumes`",
    ),
    (SCHEDULER, "scheduler", "`kube_kubeadm_scheduler_extra_args` or `scheduler_extra_volumes`"),
    (ETCD, "etcd.local", "`etcd_extra_vars`"),
];
pub const KUBESPRAY_NAMES: &str = "supplementary_addresses_in_ssl_keys";

/// What a patch sets for one pod. An entry replaces those of the same name, and one with a null value removes them.
#[derive(Clone, Debug, Default)]
struct Settings {
    flags: Vec<(String, Option<String>)>,
    volumes: Vec<Value>,
    variables: Vec<Value>,
}

#[derive(Clone, Debug, Default)]
pub struct Patch {
    pods: BTreeMap<&'static str, Settings>,
    pub names: BTreeMap<Server, BTreeSet<String>>,
}

fn mapping<'a>(value: &'a Value, place: &str) -> Result<&'a Fields> {
    value.as_object().ok_or_else(|| {
        Fault::new(format!("{place} is not a mapping")).hint("write it as in `apiServer: {extraArgs: {v: 2}}`")
    })
}

fn list<'a>(value: &'a Value, place: &str) -> Result<&'a Vec<Value>> {
    value.as_array().ok_or_else(|| Fault::new(format!("{place} is not a list")).hint("start each entry with `- `"))
}

fn scalar(value: &Value, place: &str) -> Result<Option<String>> {
    match value {
        Value::Null => Ok(None),
        Value::String(text) => Ok(Some(text.clone())),
        Value::Bool(_) | Value::Number(_) => Ok(Some(value.to_string())),
        _ => Err(Fault::new(format!("{place} is not text")).hint("give several values as one text, with commas")),
    }
}

/// `required` is the key that is null in an entry that is to be removed.
fn named_entries(value: &Value, place: &str, required: &str, optional: &[&str]) -> Result<Vec<Value>> {
    let known = [&["name", required], optional].concat();
    for entry in list(value, place)? {
        let fields = mapping(entry, &format!("an entry of {place}"))?;
        if let Some(key) = fields.keys().find(|key| !known.contains(&key.as_str())) {
            return Err(Fault::unknown("key", key, &known).within(place));
        }
        if !entry["name"].is_string() || !fields.contains_key(required) {
            return Err(Fault::new(format!("an entry of {place} has no `name` or no `{required}`"))
                .hint(format!("give both; `{required}: null` removes the entry")));
        }
    }
    list(value, place).cloned()
}

fn names_a_file(flag: &str) -> bool {
    flag != "runtime-config"
        && ["-file", "-cafile", "-certfile", "-keyfile", "config"].iter().any(|it| flag.ends_with(it))
}

/// kubeadm has had both forms: a mapping until v1beta3, and a list since.
fn flags(value: &Value, place: &str) -> Result<Vec<(String, Option<String>)>> {
    let pairs: Vec<(String, Value)> = match value {
        Value::Null => Vec::new(),
        Value::Object(fields) => fields.clone().into_iter().collect(),
        _ => named_entries(value, place, "value", &[])?
            .into_iter()
            .map(|entry| (entry["name"].as_str().unwrap_or_default().to_owned(), entry["value"].clone()))
            .collect(),
    };
    let flag = |(name, value): (String, Value)| {
        let name = name.trim_start_matches('-');
        if name.is_empty() || name.contains(|it: char| it == '=' || it.is_whitespace()) {
            return Err(Fault::new(format!("`{name}` in {place} is no flag's name")).hint("give its value separately"));
        }
        let value = scalar(&value, &format!("{place}.{name}"))?;
        if let Some(path) = value.as_ref().filter(|it| names_a_file(name) && !it.is_empty() && !it.starts_with('/')) {
            return Err(Fault::new(format!("{place}.{name} is the relative path {path}"))
                .hint("give the absolute path that the file has inside the pod"));
        }
        Ok((name.to_owned(), value))
    };
    pairs.into_iter().map(flag).collect()
}

/// As a certificate holds it.
pub fn certificate_name(name: &str) -> Result<String> {
    let name = name.trim();
    if let Ok(address) = name.parse::<IpAddr>() {
        return Ok(address.to_string());
    }
    let is_label = |label: &str| !label.is_empty() && label.chars().all(|it| it.is_ascii_alphanumeric() || it == '-');
    let is_mistyped_address = name.chars().all(|it| it.is_ascii_digit() || it == '.');
    if !is_mistyped_address && name.strip_prefix("*.").unwrap_or(name).split('.').all(is_label) {
        return Ok(name.to_lowercase());
    }
    Err(Fault::new(format!("`{name}` is no DNS name or IP address")).hint("give it without a scheme or a port"))
}

/// The keys of a ClusterConfiguration that a patch cannot change, with the runbook that can.
const UNCHANGEABLE: [(&str, Option<&str>); 16] = [
    ("controlPlaneEndpoint", Some("repoint-endpoint")),
    ("kubernetesVersion", Some("upgrade-cluster")),
    ("imageTag", Some("upgrade-cluster")),
    ("networking", None),
    ("certificatesDir", None),
    ("caCertificateValidityPeriod", None),
    ("certificateValidityPeriod", None),
    ("clusterName", None),
    ("dataDir", None),
    ("external", None),
    ("dns", None),
    ("proxy", None),
    ("featureGates", None),
    ("imageRepository", None),
    ("encryptionAlgorithm", None),
    ("timeoutForControlPlane", None),
];

fn require_keys(fields: &Fields, place: &str, known: &[&str]) -> Result<()> {
    let fixed = Vec::from_iter(UNCHANGEABLE.into_iter().filter(|(key, _)| fields.contains_key(*key)));
    let refusal = (!fixed.is_empty()).then(|| {
        let keys = Vec::from_iter(fixed.iter().map(|(key, _)| format!("`{key}`")));
        let others = fixed.iter().filter_map(|(key, runbook)| Some(format!("; {} changes `{key}`", (*runbook)?)));
        let hint = "keep only the flags, mounts, variables and names that are to change".to_owned();
        Fault::new(format!("{} cannot be changed by a patch", text::list(&keys)))
            .hint(hint + &String::from_iter(others))
    });
    let unknown = fields.keys().filter(|key| !known.contains(&key.as_str()) && fixed.iter().all(|it| it.0 != *key));
    Fault::all(unknown.map(|key| Fault::unknown("key", key, known).within(place)).chain(refusal))
}

fn section<'a>(configuration: &'a mut Value, place: &str) -> &'a mut Value {
    place.split('.').fold(configuration, |parent, key| &mut parent[key])
}

fn merge_named(list: &mut Value, entries: &[Value], required: &str) {
    let mut merged = list.as_array().cloned().unwrap_or_default();
    let is_named = |old: &Value| entries.iter().any(|new| new["name"] == old["name"]);
    let wanted: Vec<&Value> = entries.iter().filter(|entry| !entry[required].is_null()).collect();
    if merged.iter().filter(|old| is_named(old)).ne(wanted.iter().copied()) {
        merged.retain(|old| !is_named(old));
        merged.extend(wanted.into_iter().cloned());
        *list = merged.into();
    }
}

fn without_nulls(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|_, field| !field.is_null());
        fields.values_mut().for_each(without_nulls);
    }
}

impl Patch {
    pub fn parse(document: &Value) -> Result<Self> {
        if document.is_null() {
            return Err(Fault::new("the patch is empty").hint("write it as in `apiServer: {extraArgs: {v: 2}}`"));
        }
        let top = mapping(document, "the patch")?;
        require_keys(top, "the patch", &["apiVersion", "kind", "apiServer", "controllerManager", "scheduler", "etcd"])?;
        if let Some(kind) = top.get("kind").filter(|kind| *kind != "ClusterConfiguration") {
            return Err(
                Fault::new(format!("the patch has the kind {kind}")).hint("give part of a ClusterConfiguration")
            );
        }
        if let Some(etcd) = top.get("etcd") {
            require_keys(mapping(etcd, "etcd")?, "etcd", &["local"])?;
        }
        let mut patch = Self::default();
        for (pod, place, _) in COMPONENTS {
            if let Some(own) = document.pointer(&format!("/{}", place.replace('.', "/"))) {
                patch.read_component(pod, place, mapping(own, place)?)?;
            }
        }
        Ok(patch)
    }

    fn read_component(&mut self, pod: &'static str, place: &str, fields: &Fields) -> Result<()> {
        let own: &[&str] = match pod {
            API_SERVER => &["extraVolumes", "certSANs"],
            ETCD => &["serverCertSANs", "peerCertSANs"],
            _ => &["extraVolumes"],
        };
        require_keys(fields, place, &[&["extraArgs", "extraEnvs"], own].concat())?;
        for (key, value) in fields {
            let place = &format!("{place}.{key}");
            match key.as_str() {
                "extraArgs" => self.pods.entry(pod).or_default().flags = flags(value, place)?,
                "extraVolumes" => {
                    let optional = ["mountPath", "readOnly", "pathType"];
                    let volumes = named_entries(value, place, "hostPath", &optional)?;
                    let is_absolute = |path: &Value| path.as_str().is_some_and(|path| path.starts_with('/'));
                    let is_whole = |it: &Value| is_absolute(&it["hostPath"]) && is_absolute(&it["mountPath"]);
                    if let Some(volume) = volumes.iter().find(|it| !it["hostPath"].is_null() && !is_whole(it)) {
                        return Err(Fault::new(format!("the volume {} in {place} is incomplete", volume["name"]))
                            .hint("give it an absolute `hostPath` and `mountPath`"));
                    }
                    self.pods.entry(pod).or_default().volumes = volumes;
                }
                "extraEnvs" => {
                    let mut variables = named_entries(value, place, "value", &[])?;
                    for variable in &mut variables {
                        variable["value"] = scalar(&variable["value"], place)?.into();
                    }
                    self.pods.entry(pod).or_default().variables = variables;
                }
                _ => {
                    let server = match key.as_str() {
                        "serverCertSANs" => Server::Etcd,
                        "peerCertSANs" => Server::EtcdPeer,
                        _ => Server::Api,
                    };
                    for name in list(value, place)? {
                        let name = certificate_name(&scalar(name, place)?.unwrap_or_default());
                        self.names.entry(server).or_default().insert(name.map_err(|fault| fault.within(place))?);
                    }
                }
            }
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.pods.is_empty() && self.names.is_empty()
    }

    /// The pods whose manifests it may change.
    pub fn pods(&self) -> Vec<&'static str> {
        self.pods.keys().copied().collect()
    }

    /// The names of the flags, variables and volumes that it sets or removes for a pod.
    pub fn mentions(&self, pod: &str) -> BTreeSet<&str> {
        let of_pod = self.pods.get(pod).into_iter().flat_map(|settings| {
            let entries = settings.volumes.iter().chain(&settings.variables).filter_map(|it| it["name"].as_str());
            settings.flags.iter().map(|(name, _)| name.as_str()).chain(entries)
        });
        of_pod.collect()
    }

    /// Refuses flags that are different on each node.
    pub fn require_shared(&self) -> Result<()> {
        let is_per_node = |pod: &str, flag: &str| match pod {
            API_SERVER => flag == "advertise-address",
            ETCD => {
                ["name", "force-new-cluster", "advertise-client-urls", "listen-peer-urls"].contains(&flag)
                    || flag.starts_with("initial-cluster")
                    || flag == "initial-advertise-peer-urls"
            }
            _ => false,
        };
        let flags = self.pods.iter().flat_map(|(pod, it)| it.flags.iter().map(move |(flag, _)| (*pod, flag)));
        Fault::all(flags.filter(|(pod, flag)| is_per_node(pod, flag)).map(|(pod, flag)| {
            Fault::new(format!("--{flag} of {pod} is different on each node, so a patch cannot set it"))
                .hint("leave it out; to move a node, use change-address")
        }))
    }

    /// Refuses what Kubespray's next run would undo. `listed` are the names that its variables give the API servers.
    pub fn require_kept_by_kubespray(&self, listed: &[String]) -> Result<()> {
        let undone =
            |what: String, hint: String| Fault::new(format!("Kubespray's next run would undo {what}")).hint(hint);
        let mut faults = Vec::new();
        for (pod, _, variables) in COMPONENTS {
            let has_names = pod == ETCD && self.names.keys().any(|server| *server != Server::Api);
            if self.pods.contains_key(pod) || has_names {
                let variables = if has_names { "`etcd_cert_alt_names` or `etcd_cert_alt_ips`" } else { variables };
                let hint = format!("set {variables} in the inventory, and run Kubespray's upgrade-cluster.yml");
                faults.push(undone(format!("this change of {pod}"), hint));
            }
        }
        let names = self.names.get(&Server::Api).into_iter().flatten();
        let unlisted: Vec<&String> =
            names.filter(|name| !listed.iter().any(|it| it.eq_ignore_ascii_case(name))).collect();
        if !unlisted.is_empty() {
            let hint = format!("add it to `{KUBESPRAY_NAMES}` in the inventory, then try again");
            faults.push(undone(format!("the certificate name {}", text::list(&unlisted)), hint));
        }
        Fault::all(faults)
    }

    pub fn merged_into(&self, configuration: &Value) -> Result<Value> {
        let has_lists = configuration["apiVersion"] == KubeadmApiVersion::V1beta4.api_version();
        let changes_etcd = self.pods.contains_key(ETCD) || self.names.keys().any(|server| *server != Server::Api);
        if changes_etcd && configuration["etcd"]["external"].is_object() {
            return Err(Fault::new("the patch changes etcd.local, but this cluster's etcd is external")
                .hint("change etcd's settings on its own hosts"));
        }
        let too_old = |what: &str| {
            Fault::new(format!("{} cannot hold {what}", configuration["apiVersion"])).hint("upgrade to 1.31 first")
        };
        let mut merged = configuration.clone();
        for (pod, place, _) in COMPONENTS {
            let Some(settings) = self.pods.get(pod) else { continue };
            let own = section(&mut merged, place);
            if has_lists {
                let flags = settings.flags.iter().map(|(name, value)| json!({"name": name, "value": value}));
                merge_named(&mut own["extraArgs"], &Vec::from_iter(flags), "value");
            } else if !settings.variables.is_empty() {
                return Err(too_old("extraEnvs"));
            } else if BTreeSet::from_iter(settings.flags.iter().map(|(name, _)| name)).len() < settings.flags.len() {
                return Err(too_old("a flag that is given twice"));
            } else if !own["extraArgs"].is_null() && !own["extraArgs"].is_object() {
                return Err(Fault::new(format!("{place}.extraArgs in kubeadm-config is not a mapping"))
                    .hint("fix it with `kubectl -n kube-system edit configmap kubeadm-config`"));
            } else {
                settings.flags.iter().for_each(|(name, value)| own["extraArgs"][name] = value.clone().into());
            }
            merge_named(&mut own["extraVolumes"], &settings.volumes, "hostPath");
            merge_named(&mut own["extraEnvs"], &settings.variables, "value");
        }
        for (server, names) in &self.names {
            let list = server.names_in(&mut merged);
            let mut all = list.as_array().cloned().unwrap_or_default();
            all.extend(
                names
                    .iter()
                    .map(|name| json!(name))
                    .filter(|name| !list.as_array().is_some_and(|it| it.contains(name))),
            );
            *list = all.into();
        }
        without_nulls(&mut merged);
        Ok(merged)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::yaml;

    fn value(text: &str) -> Value {
        yaml::parse("", text).unwrap().value()
    }

    fn merge(version: &str, before: &str, patch: &str) -> Result<Value> {
        let patch = Patch::parse(&value(patch))?;
        patch.require_shared()?;
        let merged = patch.merged_into(&value(&format!("{{apiVersion: kubeadm.k8s.io/{version}, {before}}}")))?;
        assert_eq!(patch.merged_into(&merged).unwrap(), merged, "a second merge changes something");
        Ok(merged)
    }

    #[test]
    fn a_patch_changes_only_what_it_names_in_either_form() {
        let list = "apiServer: {extraArgs: [{name: a, value: '1'}, {name: b, value: '2'}], certSANs: [x]}";
        let map = "apiServer: {extraArgs: {a: '1', b: '2'}, certSANs: [x]}";
        for patch in [
            "apiServer: {extraArgs: {b: null, --c: 3}, certSANs: [LB.example, x]}",
            "apiServer: {extraArgs: [{name: b, value: null}, {name: c, value: 3}], certSANs: [lb.example]}",
        ] {
            assert_eq!(
                merge("v1beta4", list, patch).unwrap()["apiServer"],
                value("{extraArgs: [{name: a, value: '1'}, {name: c, value: '3'}], certSANs: [x, lb.example]}")
            );
            assert_eq!(
                merge("v1beta3", map, patch).unwrap()["apiServer"],
                value("{extraArgs: {a: '1', c: '3'}, certSANs: [x, lb.example]}")
            );
        }
    }

    #[test]
    fn a_bad_patch_is_refused_with_its_place() {
        for (patch, words) in [
            ("[]", "the patch is not a mapping"),
            ("# nothing", "the patch is empty"),
            ("apiServer: {extraArgs: {audit-policy-file: policy.yaml}}", "is the relative path policy.yaml"),
            ("{dns: {}, certificateValidityPeriod: 1h}", "`certificateValidityPeriod`, `dns` cannot be changed"),
            ("apiserver: {}", "apiserver"),
            ("kind: KubeletConfiguration", "KubeletConfiguration"),
            ("networking: {podSubnet: 10.0.0.0/8}", "`networking` cannot be changed"),
            ("etcd: {local: {dataDir: /x}}", "`dataDir` cannot be changed"),
            ("apiServer: {extraArgs: [--v=2]}", "an entry of apiServer.extraArgs is not a mapping"),
            ("apiServer: {extraArgs: [{name: v}]}", "no `name` or no `value`"),
            ("apiServer: {extraArgs: {v=2: null}}", "no flag's name"),
            ("apiServer: {extraArgs: {v: [1]}}", "apiServer.extraArgs.v is not text"),
            ("etcd: {local: {extraArgs: {name: a}}}", "--name of etcd"),
            ("apiServer: {certSANs: ['lb:6443']}", "no DNS name"),
            ("apiServer: {certSANs: [10.0.0.256]}", "no DNS name"),
            ("scheduler: {extraVolumes: [{name: a, hostPath: /a}]}", "is incomplete"),
            ("scheduler: {extraEnvs: [{name: A, value: 1}]}", "cannot hold extraEnvs"),
            ("etcd: {local: {extraArgs: {snapshot-count: 1}}}", "etcd is external"),
        ] {
            let fault = merge("v1beta3", "etcd: {external: {}}", patch).unwrap_err();
            assert!(fault.message.contains(words) && fault.hint.is_some(), "{patch}: {fault:?}");
        }
    }

    #[test]
    fn on_kubespray_only_a_name_that_its_variables_list_is_kept() {
        let hint = |patch| {
            let kept = Patch::parse(&value(patch)).unwrap().require_kept_by_kubespray(&["lb".into()]);
            kept.err().and_then(|fault| fault.hint).unwrap_or_default()
        };
        assert_eq!(hint("apiServer: {certSANs: [lb]}"), "");
        assert!(hint("apiServer: {certSANs: [other]}").contains(KUBESPRAY_NAMES));
        assert!(hint("scheduler: {extraArgs: {v: 2}}").contains("kube_kubeadm_scheduler_extra_args"));
    }
}
