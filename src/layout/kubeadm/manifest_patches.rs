//! A new node's manifests, made from a donor's. kubeadm alone would drop every hand edit and patch.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::json;

use crate::formats::address::{Address, is_loopback, moved};
use crate::formats::server_lists::ServerListChange;
use crate::layout::kubespray::etcd_service::certificate_for;
use crate::model::Value;

/// The flags that hold the node's own address. In any other, an address is one that all nodes share.
pub const OWN_ADDRESS: [&str; 8] = [
    "advertise-address",
    "bind-address",
    "advertise-client-urls",
    "initial-advertise-peer-urls",
    "listen-client-urls",
    "listen-client-http-urls",
    "listen-metrics-urls",
    "listen-peer-urls",
];
/// The flags that follow from the node's name and the members of the moment.
const MEMBERSHIP: [&str; 5] = ["name", "initial-cluster", "initial-cluster-state", "force-new-cluster", "etcd-servers"];
/// The flags that name the API server's certificate for etcd, of which Kubespray makes one for each host.
const ETCD_CLIENT: [&str; 2] = ["etcd-certfile", "etcd-keyfile"];
/// The system's CAs. kubeadm mounts those of these that the host has.
pub const SYSTEM_DIRECTORIES: [&str; 6] = [
    "/etc/ssl/certs",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/certs",
    "/etc/ca-certificates",
    "/usr/share/ca-certificates",
    "/usr/local/share/ca-certificates",
];
/// What a join makes or is given, under /etc/kubernetes.
const JOIN_PROVIDES: [&str; 19] = [
    "controller-manager.conf",
    "scheduler.conf",
    "pki/ca.",
    "pki/sa.key",
    "pki/sa.pub",
    "pki/front-proxy-ca.",
    "pki/front-proxy-client.",
    "pki/apiserver.",
    "pki/apiserver-etcd-client.",
    "pki/apiserver-kubelet-client.",
    "pki/etcd/ca.",
    "pki/etcd/server.",
    "pki/etcd/peer.",
    "pki/etcd/healthcheck-client.",
    "admin.conf",
    "super-admin.conf",
    "kubelet.conf",
    "manifests/",
    "stopped-manifests/",
];

/// Who the joining node is, and whom it joins.
pub struct NewNodeSettings<'a> {
    /// Its name in the inventory.
    pub host: &'a str,
    pub name: &'a str,
    pub address: &'a str,
    /// `name=peer URL` of each present member.
    pub members: &'a [String],
    pub member_addresses: &'a [String],
    /// The voters' client URLs, if etcd is not kubeadm's.
    pub external_etcd: Option<&'a [String]>,
    /// Those of the system's directories that it has.
    pub system_directories: &'a [&'a str],
}

fn items<'a>(value: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> {
    value[key].as_array().into_iter().flatten()
}

fn words(spec: &Value) -> impl Iterator<Item = &str> {
    ["command", "args"].into_iter().flat_map(|key| items(&spec["containers"][0], key)).filter_map(Value::as_str)
}

fn flag(word: &str) -> Option<(&str, &str)> {
    word.strip_prefix("--").map(|rest| rest.split_once('=').unwrap_or((rest, "")))
}

fn is_hosts_own(flag: &str, path: &str) -> bool {
    ETCD_CLIENT.contains(&flag) && certificate_for(path, "").is_some()
}

/// The donor's only server is its own member. Of a list, those stay that are still members.
fn etcd_servers(value: &str, node: &NewNodeSettings<'_>) -> String {
    if let Some(voters) = node.external_etcd {
        let listed: Vec<String> = value.split(',').filter_map(|url| Some(Address::parse(url).ok()?.host)).collect();
        return ServerListChange { drop: &listed, add: voters }.commas(value);
    }
    let is_member = |url: &&str| {
        Address::parse(url)
            .is_ok_and(|server| is_loopback(&server.host) || node.member_addresses.contains(&server.host))
    };
    let own = moved(value, node.address);
    let kept = value.split(',').filter(is_member).filter(|_| value.contains(','));
    kept.chain(own.split(',')).collect::<indexmap::IndexSet<_>>().into_iter().collect::<Vec<_>>().join(",")
}

/// The pod's `spec` for the joining node.
pub fn adapted(pod: &str, spec: &Value, node: &NewNodeSettings<'_>) -> Value {
    let peer_url = words(spec).filter_map(flag).find(|(name, _)| *name == "initial-advertise-peer-urls");
    let own = format!("{}={}", node.name, moved(peer_url.map_or("", |(_, url)| url), node.address));
    let rewrite = |word: &str| match flag(word) {
        Some((name, value)) if OWN_ADDRESS.contains(&name) => Some(format!("--{name}={}", moved(value, node.address))),
        Some(("etcd-servers", value)) => Some(format!("--etcd-servers={}", etcd_servers(value, node))),
        Some((name, value)) if is_hosts_own(name, value) => {
            Some(format!("--{name}={}", certificate_for(value, node.host)?))
        }
        Some((name, _)) if pod == "etcd" && MEMBERSHIP.contains(&name) => None,
        _ => Some(word.to_owned()),
    };
    let mut command: Vec<String> = words(spec).filter_map(rewrite).collect();
    if pod == "etcd" {
        let members = [node.members, &[own]].concat().join(",");
        command.extend([format!("--name={}", node.name), format!("--initial-cluster={members}")]);
        command.push("--initial-cluster-state=existing".to_owned());
    }
    let mut spec = spec.clone();
    let Some(container) = spec.pointer_mut("/containers/0").and_then(Value::as_object_mut) else { return spec };
    let key = if container.contains_key("command") { "command" } else { "args" };
    container.remove("args");
    container.insert(key.to_owned(), command.into());
    for probe in container.values_mut().filter_map(|probe| probe.pointer_mut("/httpGet/host")) {
        *probe = moved(probe.as_str().unwrap_or_default(), node.address).into();
    }
    // kubeadm 1.20 gave etcd this request. A new kubelet rejects such a pod for good until it has measured its disk.
    if let Some(requests) = spec.pointer_mut("/containers/0/resources/requests").and_then(Value::as_object_mut) {
        requests.shift_remove("ephemeral-storage");
    }
    with_system_directories(spec, node.system_directories)
}

/// Another distribution keeps its CAs elsewhere, behind the links in /etc/ssl/certs.
fn with_system_directories(mut spec: Value, directories: &[&str]) -> Value {
    let mounted: Vec<String> = host_paths(&spec).map(|(path, _)| path.to_owned()).collect();
    let is_mounted = |directory: &str| mounted.iter().any(|path| Path::new(directory).starts_with(path));
    for directory in directories.iter().filter(|directory| is_mounted(SYSTEM_DIRECTORIES[0]) && !is_mounted(directory))
    {
        let name = directory.trim_start_matches('/').replace('/', "-");
        let additions = [
            ("/volumes", json!({"name": name, "hostPath": {"path": directory, "type": "DirectoryOrCreate"}})),
            ("/containers/0/volumeMounts", json!({"name": name, "mountPath": directory, "readOnly": true})),
        ];
        for (list, item) in additions {
            spec.pointer_mut(list).and_then(Value::as_array_mut).into_iter().for_each(|list| list.push(item.clone()));
        }
    }
    spec
}

/// Older releases of kubeadm mount the whole of /etc/pki.
pub fn is_systems(path: &str) -> bool {
    path == "/etc/pki" || SYSTEM_DIRECTORIES.iter().any(|directory| Path::new(path).starts_with(directory))
}

/// The host's paths that are mounted for reading only.
pub fn read_only_mounts(spec: &Value) -> Vec<&str> {
    let mounts = || items(spec, "containers").flat_map(|container| items(container, "volumeMounts"));
    let is_read = |volume: &&Value| mounts().any(|mount| mount["name"] == volume["name"] && mount["readOnly"] == true);
    items(spec, "volumes").filter(is_read).filter_map(|volume| volume["hostPath"]["path"].as_str()).collect()
}

/// What sets a pod apart, as lines that are equal on nodes that are alike.
pub fn settings(spec: &Value) -> BTreeSet<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let is_shared = |(name, value): &(&str, &str)| !MEMBERSHIP.contains(name) && !is_hosts_own(name, value);
    let flags = words(spec).filter_map(flag).filter(is_shared).map(|(name, value)| {
        format!("--{name}={}", if OWN_ADDRESS.contains(&name) { moved(value, "OWN") } else { value.to_owned() })
    });
    let images = items(spec, "containers").map(|container| format!("the image {}", text(&container["image"])));
    let variables =
        items(&spec["containers"][0], "env").map(|variable| format!("the variable {}", text(&variable["name"])));
    let directories = host_paths(spec).map(|(path, _)| path).filter(|path| !is_systems(path));
    flags.chain(images).chain(variables).chain(directories.map(|path| format!("the mount of {path}"))).collect()
}

/// Each mounted path of the host, and its `type`.
pub fn host_paths(spec: &Value) -> impl Iterator<Item = (&str, &str)> {
    items(spec, "volumes")
        .map(|volume| &volume["hostPath"])
        .filter_map(|mounted| Some((mounted["path"].as_str()?, mounted["type"].as_str().unwrap_or_default())))
}

/// The paths in the container that its flags read.
pub fn inputs(spec: &Value) -> Vec<&str> {
    let is_output = |name: &str| name.contains("log-path") || name.contains("log-file") || name.contains("log-output");
    let flags = words(spec).filter_map(flag).filter(|(name, _)| !is_output(name) && !name.ends_with("-dir"));
    flags
        .filter(|(name, value)| !is_hosts_own(name, value))
        .flat_map(|(_, value)| value.split([',', ':']))
        .filter(|path| path.starts_with('/') && !path.starts_with("//"))
        .collect()
}

/// The paths that a configuration file names in turn, such as an admission plugin's settings or a webhook's
/// certificates.
pub fn mentioned_in(path: &str, content: &str) -> Vec<String> {
    let directory = path.rsplit_once('/').map_or("", |(directory, _)| directory);
    let words = content.split(|c: char| c.is_whitespace() || "\"',{}[]".contains(c)).filter(|word| !word.is_empty());
    let words: Vec<&str> = words.filter(|word| *word != ":").collect();
    let names_a_file = |key: &str| {
        let key = key.trim_end_matches(':').to_lowercase();
        ["path", "file", "certificate", "authority", "client-key"].iter().any(|end| key.ends_with(end))
    };
    let named = words.windows(2).filter(|pair| names_a_file(pair[0]) && !pair[1].contains("..")).map(|pair| pair[1]);
    named.map(|name| if name.starts_with('/') { name.to_owned() } else { format!("{directory}/{name}") }).collect()
}

/// Whether the join makes this file of the host itself, or brings it anyway.
pub fn is_provided(path: &str) -> bool {
    let path = path.replacen("/etc/kubernetes/ssl/", "/etc/kubernetes/pki/", 1);
    path.strip_prefix("/etc/kubernetes/").is_some_and(|name| JOIN_PROVIDES.iter().any(|start| name.starts_with(start)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spec(flags: &[&str]) -> Value {
        json!({"containers": [{"command": flags, "image": "i", "livenessProbe": {"httpGet": {"host": "10.0.0.2"}}}]})
    }

    fn for_joining_node(pod: &str, flags: &[&str], address: &str) -> Value {
        adapted_for(address, pod, &spec(flags))
    }

    fn adapted_for(address: &str, pod: &str, spec: &Value) -> Value {
        let members = ["b=https://10.0.0.2:2380".to_owned()];
        let member_addresses = ["10.0.0.2".to_owned()];
        adapted(
            pod,
            spec,
            &NewNodeSettings {
                host: "h",
                name: "n",
                address,
                members: &members,
                member_addresses: &member_addresses,
                external_etcd: None,
                system_directories: &[],
            },
        )
    }

    #[test]
    fn only_the_nodes_own_addresses_and_membership_change() {
        let api = [
            "--advertise-address=10.0.0.2",
            "--bind-address=0.0.0.0",
            "--service-account-issuer=https://10.0.0.2:6443",
            "--etcd-servers=https://10.0.0.1:2379,https://10.0.0.2:2379",
        ];
        let made = for_joining_node("kube-apiserver", &api, "10.0.0.4");
        let servers = "--etcd-servers=https://10.0.0.2:2379,https://10.0.0.4:2379";
        assert_eq!(words(&made).collect::<Vec<_>>(), ["--advertise-address=10.0.0.4", api[1], api[2], servers]);
        assert_eq!(made["containers"][0]["livenessProbe"]["httpGet"]["host"], "10.0.0.4");

        let etcd = [
            "--name=b",
            "--force-new-cluster",
            "--initial-advertise-peer-urls=https://10.0.0.2:2380",
            "--listen-client-urls=https://127.0.0.1:2379,https://10.0.0.2:2379",
            "--quota-backend-bytes=8",
        ];
        let made = for_joining_node("etcd", &etcd, "fd00::4");
        assert_eq!(
            words(&made).collect::<Vec<_>>().join(" "),
            "--initial-advertise-peer-urls=https://[fd00::4]:2380 \
--listen-client-urls=https://127.0.0.1:2379,https://[fd00::4]:2379 \
--quota-backend-bytes=8 --name=n --initial-cluster=b=https://10.0.0.2:2380,n=https://[fd00::4]:2380 --initial-cluster-state=existing"
        );
        assert_eq!(settings(&made), settings(&spec(&etcd)));
    }

    #[test]
    fn no_ephemeral_storage_is_requested_of_a_new_kubelet() {
        let mut donor = spec(&["--name=b"]);
        donor["containers"][0]["resources"] = json!({"requests": {"cpu": "100m", "ephemeral-storage": "100Mi"}});
        let made = adapted_for("10.0.0.4", "etcd", &donor);
        assert_eq!(made["containers"][0]["resources"], json!({"requests": {"cpu": "100m"}}));
    }

    #[test]
    fn the_joining_nodes_own_ca_directories_are_mounted_too() {
        let certs = json!({"name": "c", "hostPath": {"path": "/etc/ssl/certs"}});
        let donor = json!({"volumes": [certs], "containers": [{"volumeMounts": [{"name": "c", "readOnly": true}]}]});
        let made = with_system_directories(donor.clone(), &SYSTEM_DIRECTORIES[..2]);
        assert_eq!((read_only_mounts(&made), settings(&made)), (SYSTEM_DIRECTORIES[..2].to_vec(), settings(&donor)));
    }

    #[test]
    fn files_are_found_in_flags_and_in_the_files_that_those_name() {
        let api = spec(&[
            "--audit-policy-file=/etc/a.yaml",
            "--audit-log-path=/var/log/a",
            "--tls-sni-cert-key=/s.crt,/s.key:example.org",
            "--oidc-issuer-url=https://id.example/x",
        ]);
        assert_eq!(inputs(&api), ["/etc/a.yaml", "/s.crt", "/s.key"]);
        let content = "plugins:\n- path: pod.yaml\n  kubeConfigFile: \"/etc/hook.conf\"\n  url: /healthz\n";
        assert_eq!(mentioned_in("/etc/k/admission.yaml", content), ["/etc/k/pod.yaml", "/etc/hook.conf"]);
        assert!(
            is_provided("/etc/kubernetes/pki/apiserver.crt") && !is_provided("/etc/kubernetes/pki/apiserver-sni.crt")
        );
    }
}
