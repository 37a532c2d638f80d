//! RKE's cluster.yml as an inventory: a host for each node, named as its Node is, and a group for each role.

use std::path::PathBuf;
use std::sync::Arc;

use super::Inventory;
use super::connection::Connection;
use crate::model::fault::{Fault, Result};
use crate::model::text::expand_home;
use crate::model::yaml::{Content, Node};
use crate::model::{Fields, Value};

pub const CONTROL_PLANE: &str = "controlplane";
const ROLES: [&str; 3] = [CONTROL_PLANE, "etcd", "worker"];

/// In an Ansible inventory, `nodes` would be a group, and so a mapping.
pub(super) fn nodes(root: &Node) -> Option<&[Node]> {
    match &root.get("nodes")?.content {
        Content::List(nodes) if nodes.iter().any(|node| node.get("address").is_some()) => Some(nodes),
        _ => None,
    }
}

/// RKE takes an empty value for one that is not set.
fn setting<'a>(node: &'a Node, key: &str) -> Option<&'a str> {
    node.get(key).filter(|value| !value.is_null())?.text().filter(|text| !text.is_empty())
}

/// The settings of `bastion_host`. Each becomes a variable of every node, with `bastion_` before its name.
const BASTION_SETTINGS: [&str; 7] = ["address", "port", "user", "ssh_key", "ssh_key_path", "ssh_cert", "ssh_cert_path"];

/// The top of the file has defaults for these two.
fn own_or_shared<'a>(root: &'a Node, host: &'a Node, key: &str) -> Option<&'a str> {
    setting(host, key).or(setting(root, key).filter(|_| matches!(key, "ssh_key_path" | "ssh_cert_path")))
}

fn bastion_vars(root: &Node) -> Fields {
    let Some(bastion) = root.get("bastion_host").filter(|bastion| setting(bastion, "address").is_some()) else {
        return Fields::new();
    };
    let var = |key: &str| Some((format!("bastion_{key}"), Value::from(own_or_shared(root, bastion, key)?)));
    BASTION_SETTINGS.into_iter().filter_map(var).collect()
}

pub(super) fn read(inventory: &mut Inventory, root: &Node, nodes: &[Node]) -> Result<()> {
    inventory.is_rke = true;
    let bastion = bastion_vars(root);
    for node in nodes {
        let lacks = |key: &str| {
            Fault::new(format!("this node has no `{key}`")).hint("add it, as RKE needs it too").at(&node.place)
        };
        let address = setting(node, "address").ok_or_else(|| lacks("address"))?;
        let name = setting(node, "hostname_override").unwrap_or(address).to_lowercase();
        if inventory.hosts.contains_key(&name) {
            return Err(Fault::new(format!("two nodes are named `{name}`"))
                .hint("give each its own `hostname_override`")
                .at(&node.place));
        }
        let vars = [
            ("ansible_host", Some(address)),
            ("ansible_port", setting(node, "port")),
            ("ansible_user", setting(node, "user")),
            ("ansible_ssh_private_key_file", own_or_shared(root, node, "ssh_key_path")),
            ("ansible_private_key", setting(node, "ssh_key")),
            ("ssh_cert", setting(node, "ssh_cert")),
            ("ssh_cert_path", own_or_shared(root, node, "ssh_cert_path")),
            ("ip", setting(node, "internal_address")),
            ("docker_socket", setting(node, "docker_socket")),
        ];
        let mut vars: Fields =
            vars.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?.into()))).collect();
        vars.extend(bastion.clone());
        let roles = node.get("role").map(Node::scalars).filter(|roles| !roles.is_empty());
        for role in roles.ok_or_else(|| lacks("role"))? {
            let word = role.text().unwrap_or_default();
            if !ROLES.contains(&word) {
                return Err(Fault::unknown("role", word, ROLES).at(&role.place));
            }
            inventory.add_host(word, &name, None, &vars, &node.place)?;
        }
    }
    Ok(())
}

impl Inventory {
    /// Adds what cluster.yml can say and Ansible's variables cannot: certificates, and a bastion with its own key.
    pub(super) fn with_rke_settings(self: &Arc<Self>, host: &str, mut connection: Connection) -> Result<Connection> {
        if !self.is_rke {
            return Ok(connection);
        }
        let var = |name: &str| self.setting(host, &[name]);
        let path = |name: &str| var(name).map(|path| path.as_deref().map(expand_home));
        connection.certificate = var("ssh_cert")?;
        connection.certificate_file = path("ssh_cert_path")?;
        let Some(address) = var("bastion_address")? else { return Ok(connection) };
        let port = var("bastion_port")?.map(|port| port.parse::<u16>()).transpose().map_err(|_| {
            Fault::new("the port of bastion_host is not a port number")
                .hint(format!("correct it in {}", self.path.display()))
        })?;
        connection.jump = Some(Box::new(Connection {
            address,
            port,
            user: var("bastion_user")?,
            key: var("bastion_ssh_key")?,
            key_file: path("bastion_ssh_key_path")?,
            certificate: var("bastion_ssh_cert")?,
            certificate_file: path("bastion_ssh_cert_path")?,
            trusts_new_host_key: connection.trusts_new_host_key,
            ..Connection::default()
        }));
        Ok(connection)
    }

    /// Where `rke up` writes the admin's kubeconfig.
    pub fn rke_kubeconfig(&self) -> Option<PathBuf> {
        let name = self.path.file_name().filter(|_| self.is_rke)?;
        Some(self.path.with_file_name(format!("kube_config_{}", name.to_string_lossy())))
    }

    /// By cluster.yml, every host but the control planes runs nginx-proxy.
    pub fn should_run_rke_proxy(&self, host: &str) -> bool {
        self.is_rke && self.groups.get(CONTROL_PLANE).is_none_or(|group| !group.hosts.contains(host))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Arc<Inventory>> {
        Inventory::parse("/nowhere/cluster.yml".as_ref(), text)
    }

    #[test]
    fn nodes_become_hosts_and_empty_values_are_unset() {
        let inventory = parse(
            "ssh_key_path: /k\nbastion_host: {address: ''}\nnodes:
  - {address: 10.0.0.1, user: a, port: '2222', role: [controlplane, etcd], hostname_override: CP1, ssh_key_path: /own}
  - {address: 10.0.0.2, user: b, role: [worker], hostname_override: '', ssh_key: '', internal_address: 10.1.0.2}",
        )
        .unwrap();
        assert_eq!([inventory.members("etcd"), inventory.members("worker")], [["cp1"], ["10.0.0.2"]]);
        let [first, second] = ["cp1", "10.0.0.2"].map(|host| inventory.connection(host).unwrap());
        assert_eq!((first.address.as_str(), first.port, first.key_file), ("10.0.0.1", Some(2222), Some("/own".into())));
        assert_eq!((second.user.as_deref(), second.port, second.key_file), (Some("b"), None, Some("/k".into())));
        assert_eq!(["cp1", "10.0.0.2"].map(|host| inventory.should_run_rke_proxy(host)), [false, true]);
        assert_eq!(inventory.rke_kubeconfig(), Some("/nowhere/kube_config_cluster.yml".into()));
    }

    #[test]
    fn certificates_and_the_bastions_own_key_are_used() {
        let inventory = parse(
            "ssh_cert_path: /shared.pub
bastion_host: {address: gate, port: '2200', user: jump, ssh_key: the-gates-private-key, ssh_cert: gates}
nodes:
- {address: a, role: [etcd], ssh_cert: inline, ssh_cert_path: /own.pub}
- {address: b, role: [worker]}",
        )
        .unwrap();
        let [first, second] = ["a", "b"].map(|host| inventory.connection(host).unwrap());
        assert_eq!((first.certificate, first.certificate_file), (Some("inline".into()), Some("/own.pub".into())));
        assert_eq!((second.certificate, second.certificate_file), (None, Some("/shared.pub".into())));
        let jump = second.jump.unwrap();
        assert_eq!((jump.address.as_str(), jump.port, jump.user.as_deref()), ("gate", Some(2200), Some("jump")));
        assert_eq!((jump.key.as_deref(), jump.certificate.as_deref()), (Some("the-gates-private-key"), Some("gates")));
        assert_eq!(Vec::from_iter(inventory.hosts.keys()), ["a", "b"]);
    }

    #[test]
    fn a_node_that_rke_would_reject_is_named_with_its_line() {
        for (second, cause) in [
            ("{role: [worker]}", "no `address`"),
            ("{address: b}", "no `role`"),
            ("{address: b, role: [wroker]}", "unknown role"),
            ("{address: A, role: [worker]}", "two nodes"),
        ] {
            let fault = parse(&format!("nodes:\n- {{address: a, role: [etcd]}}\n- {second}")).unwrap_err();
            assert!(fault.message.contains(cause) && fault.place.unwrap().line == 3, "{second}");
        }
    }
}
