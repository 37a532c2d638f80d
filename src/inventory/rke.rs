//! RKE's cluster.yml as an inventory: a host for each node, named as its Node is, and a group for each role.

use std::path::PathBuf;

use super::Inventory;
use crate::model::Fields;
use crate::model::fault::{Fault, Result};
use crate::model::shell::quote;
use crate::model::yaml::{Content, Node};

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

fn jump(root: &Node) -> Option<String> {
    let bastion = root.get("bastion_host")?;
    let flags = [
        ("-p", setting(bastion, "port")),
        ("-l", setting(bastion, "user")),
        ("-i", setting(bastion, "ssh_key_path").or(setting(root, "ssh_key_path"))),
    ];
    let flags: String =
        flags.iter().filter_map(|(flag, value)| Some(format!("{flag} {} ", quote((*value)?)))).collect();
    let command = format!("ProxyCommand=ssh {flags}-W %h:%p -- {}", quote(setting(bastion, "address")?));
    Some(format!("-o {}", quote(&command)))
}

pub(super) fn read(inventory: &mut Inventory, root: &Node, nodes: &[Node]) -> Result<()> {
    inventory.is_rke = true;
    let jump = jump(root);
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
            ("ansible_ssh_private_key_file", setting(node, "ssh_key_path").or(setting(root, "ssh_key_path"))),
            ("ansible_private_key", setting(node, "ssh_key")),
            ("ansible_ssh_common_args", jump.as_deref()),
            ("ip", setting(node, "internal_address")),
            ("docker_socket", setting(node, "docker_socket")),
        ];
        let vars: Fields =
            vars.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?.into()))).collect();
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

    fn parse(text: &str) -> Result<std::sync::Arc<Inventory>> {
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
