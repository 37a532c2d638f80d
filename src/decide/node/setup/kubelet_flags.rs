//! Which of a peer's kubelet flags a new node gets, and with which values.

use std::collections::BTreeMap;
use std::net::IpAddr;

use super::configz::OWN_SETTINGS;
use crate::formats::address::is_anywhere;
use crate::formats::flags::Flags;
use crate::layout::kubeadm::manifest_patches::is_provided;
use crate::model::name::HostName;

/// kubeadm or the unit sets these for each node.
pub const SET_BY_JOIN: [&str; 7] = [
    "bootstrap-kubeconfig",
    "kubeconfig",
    "config",
    "container-runtime",
    "container-runtime-endpoint",
    "hostname-override",
    "node-ip",
];
/// These may describe one machine, such as its zone, so they are copied only if several peers agree on them.
pub const PER_HOST: [&str; 3] = ["provider-id", "register-with-taints", "node-labels"];
const ADDRESS_FLAGS: [&str; 3] = ["node-ip", "address", "healthz-bind-address"];
/// The directories whose files kubelet reads. It fills the others itself.
const INPUT_DIRECTORIES: [&str; 2] = ["config-dir", "image-credential-provider-bin-dir"];
/// Each host needs its own.
pub const SERVING_FILES: [&str; 2] = ["tls-cert-file", "tls-private-key-file"];
const RESOLVERS: [&str; 2] = ["/etc/resolv.conf", "/run/systemd/resolve/resolv.conf"];

/// Who the new node is.
#[derive(Clone, Copy)]
pub struct NewNode<'a> {
    /// Its name in the inventory.
    pub host: &'a HostName,
    pub name: &'a str,
    /// At most one of each family.
    pub addresses: &'a [String],
    /// The kubelet flags in its own files.
    pub own_flags: &'a Flags,
    pub has_systemd_resolved: bool,
}

/// The files and directories that kubelet reads by these flags, apart from those that a join makes.
pub fn named_paths(flags: &Flags) -> Vec<String> {
    let is_input = |(name, value): &&(String, String)| {
        let is_other =
            name.ends_with("-dir") || name.ends_with("-path") || name.contains("cgroup") || name.contains("log-");
        value.starts_with('/')
            && (!is_other || INPUT_DIRECTORIES.contains(&name.as_str()))
            && !name.ends_with("kubeconfig")
            && !SERVING_FILES.contains(&name.as_str())
            && !RESOLVERS.contains(&value.as_str())
            && !is_provided(value)
    };
    flags.0.iter().filter(is_input).map(|(_, value)| value.clone()).collect()
}

/// The flags that peers are expected to share. The peer whose flags are the most common is the one to copy.
pub fn shared(flags: &Flags) -> BTreeMap<&str, &str> {
    let is_own = |name: &str| [&SET_BY_JOIN[..], &PER_HOST, &ADDRESS_FLAGS].concat().contains(&name);
    flags.0.iter().map(|(name, value)| (name.as_str(), value.as_str())).filter(|(name, _)| !is_own(name)).collect()
}

pub fn is_same_family(one: &str, other: &str) -> bool {
    matches!((one.parse::<IpAddr>(), other.parse::<IpAddr>()), (Ok(one), Ok(other)) if one.is_ipv4() == other.is_ipv4())
}

impl NewNode<'_> {
    /// A list of the peer's addresses, with this node's own in their places.
    pub fn own_addresses(&self, list: &str) -> String {
        let own = |item: &str| match self.addresses.iter().find(|own| is_same_family(own, item)) {
            _ if is_anywhere(item) => Some(item.to_owned()),
            found => found.cloned(),
        };
        list.split(',').filter_map(own).collect::<Vec<_>>().join(",")
    }

    fn own_resolver<'v>(&self, path: &'v str) -> &'v str {
        if RESOLVERS.contains(&path) { RESOLVERS[usize::from(self.has_systemd_resolved)] } else { path }
    }

    /// This node's value of a flag that the peer has; `None` if it does without.
    pub fn value_of(&self, name: &str, peers_value: &str, all_peers: &[Flags]) -> Option<String> {
        if PER_HOST.contains(&name) {
            let is_agreed = all_peers.len() > 1 && all_peers.iter().all(|flags| flags.get(name) == Some(peers_value));
            return self.own_flags.get(name).or(is_agreed.then_some(peers_value)).map(str::to_owned);
        }
        Some(match name {
            "hostname-override" => self.name.to_owned(),
            "resolv-conf" => self.own_resolver(peers_value).to_owned(),
            _ if ADDRESS_FLAGS.contains(&name) => self.own_addresses(peers_value),
            _ => peers_value.to_owned(),
        })
    }

    /// A peer's unit or environment file, with this node's values of its flags.
    pub fn adapt_flags(&self, text: &str, all_peers: &[Flags]) -> String {
        let is_separator = |c: char| c.is_whitespace() || c == '"' || c == '\'';
        let adapt = |piece: &str| {
            let word = piece.trim_end_matches(is_separator);
            let Some((start, (name, value))) =
                word.split_once("--").and_then(|(start, it)| Some((start, it.split_once('=')?)))
            else {
                return piece.to_owned();
            };
            let flag = self.value_of(name, value, all_peers).map(|own| format!("--{name}={own}")).unwrap_or_default();
            format!("{start}{flag}{}", &piece[word.len()..])
        };
        text.split_inclusive(is_separator).map(adapt).collect()
    }

    /// A peer's KubeletConfiguration, with this node's own settings.
    /// Only known keys change: a host also holds addresses that all share, such as that of the DNS cache.
    pub fn adapt_config(&self, text: &str) -> String {
        let adapt = |line: &str| {
            let Some((key, rest)) = line.split_once(':').filter(|(key, _)| OWN_SETTINGS.contains(&key.trim_end()))
            else {
                return line.to_owned();
            };
            let value = rest.trim().trim_matches(['"', '\'']);
            match key.trim_end() {
                "address" | "healthzBindAddress" if !value.is_empty() => {
                    line.replacen(value, &self.own_addresses(value), 1)
                }
                "resolvConf" if !value.is_empty() => line.replacen(value, self.own_resolver(value), 1),
                "providerID" => {
                    self.own_flags.get("provider-id").map(|own| format!("providerID: {own:?}\n")).unwrap_or_default()
                }
                _ => line.to_owned(),
            }
        };
        text.split_inclusive('\n').map(adapt).collect()
    }
}
