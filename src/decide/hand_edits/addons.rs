//! CoreDNS and kube-proxy. kubeadm replaces their objects whole, but for the number of replicas, an edited Corefile and
//! kube-proxy's `config.conf`.

use serde_json::json;

use super::fields::{self, Stock};
use super::{corefile, image_repository};
use crate::formats::address::Address;
use crate::formats::kubeconfig::Kubeconfig;
use crate::formats::version::Version;
use crate::model::{Value, yaml};

/// From this version on, only the configuration keeps kubeadm from an add-on. Before, only a missing ConfigMap did.
const OBEYS_DISABLED: Version = Version::minor(1, 32);
const WORKLOAD: &str = include_str!("stock/workload.txt");

/// Each object is null if it does not exist.
#[cfg_attr(test, derive(Default, serde::Deserialize))]
pub struct Addons {
    pub dns_config: Value,
    pub dns_deployment: Value,
    pub dns_role: Value,
    pub dns_service: Value,
    pub proxy_config: Value,
    pub proxy_daemon_set: Value,
}

/// What decides how kubeadm writes the add-ons.
pub struct Upgrade<'a> {
    pub target: Version,
    pub config: &'a Value,
    /// The API server on the host where kubeadm runs.
    pub api_server: &'a Address,
    /// The names of the proxy variables there, which kubeadm hands to kube-proxy.
    pub proxy_variables: &'a [&'a str],
}

impl Upgrade<'_> {
    fn writes(&self, key: &str, config_map: &Value) -> bool {
        if self.target >= OBEYS_DISABLED { self.config[key]["disabled"] != true } else { !config_map.is_null() }
    }

    fn endpoint(&self) -> Address {
        let Some(text) = self.config["controlPlaneEndpoint"].as_str() else { return self.api_server.clone() };
        let Ok(address) = Address::parse(text) else { return self.api_server.clone() };
        let has_port = text.ends_with(&format!(":{}", address.port));
        if has_port { address } else { Address { port: self.api_server.port, ..address } }
    }
}

fn object_edits(subject: &str, object: &Value, stock: &Stock) -> Vec<String> {
    if object.is_null() {
        return vec![format!("{subject} has been deleted")];
    }
    let metadata = json!({"labels": object["metadata"]["labels"], "annotations": object["metadata"]["annotations"]});
    let written = json!({"metadata": metadata, "spec": object["spec"], "rules": object["rules"]});
    stock.edits(subject, &fields::of(&written))
}

fn extra_keys(name: &str, config_map: &Value, own: &[&str]) -> Vec<String> {
    let keys =
        ["data", "binaryData"].into_iter().filter_map(|key| config_map[key].as_object()).flat_map(|it| it.keys());
    keys.filter(|key| !own.contains(&key.as_str()))
        .map(|key| format!("the ConfigMap {name} has the key {key}"))
        .collect()
}

fn absence(name: &str, key: &str) -> Vec<String> {
    vec![format!("the cluster does not run {name}, but kubeadm-config does not have `{key}: {{disabled: true}}`")]
}

impl Addons {
    pub fn dns_edits(&self, upgrade: &Upgrade<'_>) -> Vec<String> {
        if !upgrade.writes("dns", &self.dns_config) {
            return Vec::new();
        }
        if self.dns_deployment.is_null() {
            return absence("CoreDNS", "dns");
        }
        let repository = image_repository(&upgrade.config["dns"], upgrade.config);
        let mut edits = Vec::new();
        for (subject, object, table) in [
            ("the Deployment coredns", &self.dns_deployment, &*[WORKLOAD, include_str!("stock/coredns.txt")].concat()),
            ("the Service kube-dns", &self.dns_service, include_str!("stock/coredns-service.txt")),
            ("the ClusterRole system:coredns", &self.dns_role, include_str!("stock/coredns-role.txt")),
        ] {
            edits.extend(object_edits(subject, object, &Stock::parse(table, &[("repository", repository)])));
        }
        let domain = upgrade.config["networking"]["dnsDomain"].as_str().unwrap_or("cluster.local");
        if let Some(lost) = corefile::lost(self.dns_config["data"]["Corefile"].as_str().unwrap_or_default(), domain) {
            edits.extend(lost);
            edits.extend(extra_keys("coredns", &self.dns_config, &["Corefile", "Corefile-backup"]));
        }
        edits
    }

    pub fn proxy_edits(&self, upgrade: &Upgrade<'_>) -> Vec<String> {
        if !upgrade.writes("proxy", &self.proxy_config) {
            return Vec::new();
        }
        if self.proxy_daemon_set.is_null() {
            return absence("kube-proxy", "proxy");
        }
        let table = [WORKLOAD, include_str!("stock/kube-proxy.txt")].concat();
        let mut stock = Stock::parse(&table, &[("repository", image_repository(&Value::Null, upgrade.config))]);
        for name in upgrade.proxy_variables {
            let containers = json!([{"name": "kube-proxy", "env": [{"name": name, "value": "*"}]}]);
            stock.optional.extend(fields::of(&json!({"spec": {"template": {"spec": {"containers": containers}}}})));
        }
        let mut edits = object_edits("the DaemonSet kube-proxy", &self.proxy_daemon_set, &stock);
        edits.extend(extra_keys("kube-proxy", &self.proxy_config, &["config.conf", "kubeconfig.conf"]));
        edits.extend(self.kubeconfig_edits(&upgrade.endpoint()));
        edits
    }

    fn kubeconfig_edits(&self, endpoint: &Address) -> Vec<String> {
        const SUBJECT: &str = "kubeconfig.conf in the ConfigMap kube-proxy";
        let text = self.proxy_config["data"]["kubeconfig.conf"].as_str().unwrap_or_default();
        let kubeconfig = yaml::parse("", text).map(|document| document.value()).unwrap_or_default();
        let stock = Stock::parse(include_str!("stock/kube-proxy-kubeconfig.txt"), &[]);
        let mut edits = stock.edits(SUBJECT, &fields::of(&kubeconfig));
        if let Some(server) = Kubeconfig::parse(text).server()
            && Address::parse(server).ok().as_ref() != Some(endpoint)
        {
            edits.push(format!("{SUBJECT} has the server {server}, not {}", endpoint.url()));
        }
        edits
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OBJECTS: &str = include_str!("../../../tests/fixtures/kubeadm/addons.json");

    fn edits(addons: &Addons, minor: u32, mut config: Value) -> Vec<String> {
        config["imageRepository"] = "lab.test".into();
        let api_server = Address::parse("10.81.0.11").unwrap();
        let upgrade = Upgrade {
            target: Version::minor(1, minor),
            config: &config,
            api_server: &api_server,
            proxy_variables: &["NO_PROXY"],
        };
        [addons.dns_edits(&upgrade), addons.proxy_edits(&upgrade)].concat()
    }

    fn edited(parent: &str, key: &str, value: Value) -> Addons {
        let mut objects: Value = serde_json::from_str(OBJECTS).unwrap();
        match objects.pointer_mut(parent).unwrap() {
            Value::Array(items) => items.push(value),
            object => object[key] = value,
        }
        serde_json::from_value(objects).unwrap()
    }

    #[test]
    fn what_kubeadm_keeps_or_writes_again_is_no_edit() {
        let restart = json!({"kubectl.kubernetes.io/restartedAt": "now"});
        for (parent, key, value) in [
            ("/dns_deployment/spec", "replicas", json!(5)),
            ("/dns_deployment/spec/template/metadata", "annotations", restart),
            ("/dns_config/data", "Corefile", json!(".:53 {\n forward . 10.0.0.53\n}")),
            ("/proxy_config/data", "config.conf", json!("mode: ipvs")),
            ("/proxy_daemon_set/spec/template/spec/containers/0/env", "", json!({"name": "NO_PROXY", "value": "a"})),
        ] {
            assert_eq!(edits(&edited(parent, key, value), 34, json!({})), [""; 0], "{parent}/{key}");
        }
    }

    #[test]
    fn each_edit_is_named() {
        let dns = "/dns_deployment/spec/template/spec";
        let proxy = "/proxy_daemon_set/spec/template/spec/containers/0";
        for (parent, key, value, edit) in [
            (format!("{dns}/containers/0/resources"), "limits", Value::Null, "limits.memory: 170Mi"),
            (format!("{dns}/nodeSelector"), "pool", json!("dns"), "nodeSelector.pool: dns"),
            (format!("{dns}/tolerations"), "", json!({"key": "a"}), r#"tolerations[]: {"key":"a"}"#),
            (format!("{proxy}/command"), "", json!("--v=4"), "command[]: --v=4"),
            (format!("{proxy}/env"), "", json!({"name": "HTTP_PROXY", "value": "a"}), "env[HTTP_PROXY].value"),
            ("/dns_service/spec".to_owned(), "type", json!("NodePort"), "kube-dns has spec.type: NodePort"),
            ("/dns_role/rules".to_owned(), "", json!({"verbs": ["get"]}), r#"rules[]: {"verbs":["get"]}"#),
            ("/proxy_config/data".to_owned(), "mine", json!(""), "kube-proxy has the key mine"),
        ] {
            let found = edits(&edited(&parent, key, value), 34, json!({}));
            assert!(found.len() == 1 && found[0].ends_with(edit), "{found:?}");
        }
    }

    #[test]
    fn kube_proxy_must_use_the_endpoint() {
        let addons = serde_json::from_str(OBJECTS).unwrap();
        for (endpoint, count) in [("10.81.0.11", 0), ("10.81.0.11:6443", 0), ("10.81.0.11:443", 1), ("api.test", 1)] {
            assert_eq!(edits(&addons, 34, json!({"controlPlaneEndpoint": endpoint})).len(), count, "{endpoint}");
        }
    }

    #[test]
    fn a_deleted_addon_is_an_edit_where_kubeadm_would_install_it_again() {
        let disabled = json!({"dns": {"disabled": true}, "proxy": {"disabled": true}});
        for (minor, config, count) in [(31, json!({}), 0), (32, json!({}), 2), (32, disabled, 0)] {
            assert_eq!(edits(&Addons::default(), minor, config).len(), count);
        }
    }
}
