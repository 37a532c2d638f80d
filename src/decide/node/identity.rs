//! Which Node and which etcd member an inventory host is.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Node;

use crate::formats::address::{Address, is_loopback};
use crate::formats::objects::name;
use crate::inventory::Inventory;
use crate::layout::facts::host::HostFacts;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;

#[derive(Clone, Debug, Default)]
pub struct Identity {
    pub host: HostName,
    pub names: BTreeSet<String>,
    /// From the inventory.
    pub addresses: BTreeSet<String>,
    /// From the host itself. These may include a floating address that it merely holds now.
    pub interfaces: BTreeSet<String>,
    /// Which etcd answers for it. Two inventory names for one machine have the same.
    pub etcd_instance: String,
    /// The hosts in the peer URLs that its etcd's settings advertise.
    pub advertised_peers: BTreeSet<String>,
}

/// Something in the cluster that may be a host: a Node or an etcd member.
pub trait MatchesHost {
    fn name(&self) -> &str;
    fn addresses(&self) -> Vec<String>;

    fn is_named_for_its_host(&self) -> bool {
        true
    }
}

impl Identity {
    /// What the inventory alone says.
    pub fn declared(inventory: &Arc<Inventory>, host: &HostName) -> Result<Self> {
        let mut identity = Self { host: host.to_owned(), ..Self::default() };
        let mut words = vec![host.to_string(), inventory.connection(host)?.address];
        // These are often templates over facts that only Ansible gathers.
        words.extend(
            ["ip", "access_ip", "kube_override_hostname"]
                .iter()
                .filter_map(|name| inventory.setting(host, &[name]).ok()?),
        );
        for word in words.into_iter().filter(|word| !is_loopback(word)) {
            match word.parse::<IpAddr>() {
                Ok(address) => identity.addresses.insert(address.to_string()),
                Err(_) => identity.names.insert(word.to_lowercase()),
            };
        }
        Ok(identity)
    }

    pub fn with_facts(mut self, facts: &HostFacts) -> Self {
        self.names.insert(facts.hostname.clone());
        self.interfaces.extend(facts.addresses.iter().filter(|address| !is_loopback(address)).cloned());
        self.etcd_instance = match &facts.etcd {
            Some(etcd) if etcd.local().is_loopback() => format!("{} on {}", etcd.client, facts.hostname),
            Some(etcd) => etcd.client.to_string(),
            None => facts.hostname.clone(),
        };
        let peer_urls = facts.etcd.iter().flat_map(|etcd| etcd.peer_url.split(','));
        self.advertised_peers = peer_urls.filter_map(|url| Some(Address::parse(url).ok()?.host)).collect();
        self
    }

    pub fn owns(&self, address: &str) -> bool {
        self.addresses.contains(address) || self.interfaces.contains(address) || self.names.contains(address)
    }

    pub fn is(&self, object: &impl MatchesHost) -> bool {
        let owns = |address: &String| self.owns(address);
        object.is_named_for_its_host() && self.names.contains(object.name()) || object.addresses().iter().any(owns)
    }

    /// The one claim that is this host. Its address and its name must not point at different ones.
    pub fn find<'a, C: MatchesHost>(&self, objects: impl IntoIterator<Item = &'a C>) -> Result<Option<&'a C>> {
        let found: Vec<&C> = objects.into_iter().filter(|object| self.is(*object)).collect();
        match found[..] {
            [] => Ok(None),
            [one] => Ok(Some(one)),
            [one, other, ..] => Err(Fault::new(format!(
                "{} could be `{}` ({}) or `{}` ({}) in the cluster",
                self.host,
                one.name(),
                one.addresses().join(", "),
                other.name(),
                other.addresses().join(", ")
            ))
            .hint("fix the host's name, `ansible_host` or `ip` in the inventory")),
        }
    }
}

impl MatchesHost for Node {
    fn name(&self) -> &str {
        name(&self.metadata)
    }

    /// External addresses are left out: nodes behind one gateway share theirs.
    fn addresses(&self) -> Vec<String> {
        let all = self.status.iter().flat_map(|status| status.addresses.iter().flatten());
        all.filter(|address| address.type_ == "InternalIP").map(|address| address.address.clone()).collect()
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::decide::etcd::membership::tests::member;
    use crate::model::etcd::Member;

    pub fn identity(host: &str, address: &str) -> Identity {
        Identity {
            host: host.into(),
            names: [host.into()].into(),
            addresses: [address.into()].into(),
            ..Identity::default()
        }
    }

    #[test]
    fn a_host_is_found_by_whole_address_and_a_contradiction_is_refused() {
        let members = [member(1), member(10), member(2)];
        assert_eq!(identity("alias", "10.0.0.1").find(&members).unwrap(), Some(&members[0]));
        assert_eq!(identity("cp2", "192.0.2.1").find(&members).unwrap(), Some(&members[2]));
        assert_eq!(identity("cp", "10.0.0.100").find(&members).unwrap(), None);
        assert!(identity("cp1", "10.0.0.2").find(&members).is_err());
    }

    #[test]
    fn a_name_that_kubespray_gave_by_position_names_no_host() {
        let members = [1, 2].map(|n| Member { name: format!("etcd{n}"), ..member(n) });
        assert_eq!(identity("etcd1", "10.0.0.2").find(&members).unwrap(), Some(&members[1]));
    }
}
