//! The hosts that stand for the operator's own machine.

use std::sync::Arc;

use super::Inventory;
use super::connection::Connection;
use crate::model::Fields;
use crate::model::fault::Result;

const LOCALHOST: &str = "localhost";

impl Inventory {
    /// As in Ansible, `localhost` is there without being listed. It is then in no group, not even in `all`.
    pub fn is_implicit(&self, host: &str) -> bool {
        host == LOCALHOST && !self.hosts.contains_key(host)
    }

    /// Whether its steps run on this machine, without SSH. A host in one of the cluster's groups never does.
    pub fn is_local(&self, host: &str) -> bool {
        let connection = self.hosts.get(host).and_then(|vars| vars.get("ansible_connection")?.as_str());
        let is_in_cluster = || {
            let mut groups = self.cluster_groups().into_iter().filter_map(|name| self.groups.get(name));
            groups.any(|group| group.hosts.contains(host))
        };
        self.is_implicit(host) || matches!(connection, Some("local" | "ansible.builtin.local")) && !is_in_cluster()
    }

    /// The variables of any host that a step can have. The implicit one has those of `all`.
    pub(super) fn vars_of_step_host(&self, host: &str) -> Result<&Fields> {
        self.shared_vars().filter(|_| self.is_implicit(host)).map_or_else(|| self.vars(host), Ok)
    }

    /// Of the settings for SSH and sudo, only the sudo password means anything on this machine.
    pub fn local_connection(self: &Arc<Self>, host: &str) -> Result<Connection> {
        Ok(Connection { sudo_password: self.sudo_password(host)?, ..Connection::default() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Arc<Inventory> {
        Inventory::parse("/nowhere/i.ini".as_ref(), text).unwrap()
    }

    #[test]
    fn only_an_unlisted_localhost_and_a_local_connection_outside_the_cluster_are_local() {
        for (text, host, is_local) in [
            ("h1", "localhost", true),
            ("h1", "127.0.0.1", false),
            ("localhost", "localhost", false),
            ("me ansible_connection=local", "me", true),
            ("[kube_node]\nme ansible_connection=local", "me", false),
            ("[site]\nme ansible_connection=local\n[etcd:children]\nsite", "me", false),
        ] {
            assert_eq!(parse(text).is_local(host), is_local, "{host} in {text}");
        }
    }

    #[test]
    fn a_local_host_is_never_one_of_the_cluster() {
        let inventory = parse("h1\nme ansible_connection=local");
        assert_eq!(Vec::from_iter(inventory.cluster_hosts()), ["h1"]);
        assert_eq!(inventory.select("all").unwrap(), ["h1", "me"]);
        assert!(inventory.connection("me").is_err());
        assert!(inventory.connection("localhost").is_err());
    }
}
