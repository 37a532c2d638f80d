//! Which hosts can take over a floating API address, and whether a new one can join them.

use std::collections::BTreeSet;
use std::net::IpAddr;

use crate::formats::keepalived::Config;
use crate::formats::sections::Sections;
use crate::layout::paths::{KEEPALIVED_CONFIG, KEEPALIVED_DIR};
use crate::model::fault::Fault;
use crate::model::name::HostName;

/// keepalived on one host.
#[derive(Clone, Default)]
pub struct Keepalived {
    pub is_installed: bool,
    pub is_active: bool,
    /// The text of its configuration, which may hold a password.
    pub text: String,
    /// The paths of the files in its directory.
    pub files: Vec<String>,
    pub interfaces: Vec<String>,
    /// Those of the programs asked about that the host has.
    pub programs: Vec<String>,
    pub listens_on_endpoint_port: bool,
}

impl Keepalived {
    pub fn parse(sections: &Sections) -> Self {
        Self {
            is_installed: sections.has("installed"),
            is_active: sections.has("active"),
            text: sections.get("config").unwrap_or_default().to_owned(),
            files: sections.lines("files"),
            interfaces: sections.lines("interfaces"),
            programs: sections.lines("programs"),
            listens_on_endpoint_port: sections.has("listens"),
        }
    }

    pub fn config(&self) -> Config {
        Config::parse(&self.text)
    }

    pub fn is_configured_for(&self, addresses: &BTreeSet<String>) -> bool {
        let managed = self.config().virtual_addresses;
        addresses.iter().filter_map(|text| text.parse::<IpAddr>().ok()).any(|address| managed.contains(&address))
    }

    pub fn can_hold(&self, addresses: &BTreeSet<String>) -> bool {
        self.is_active && self.is_configured_for(addresses)
    }
}

/// A new control-plane node beside a peer that can hold the endpoint's address.
pub struct Comparison {
    pub host: HostName,
    pub own: Keepalived,
    pub peer: HostName,
    pub peers: Keepalived,
    pub addresses: BTreeSet<String>,
    /// The endpoint's port, if a proxy on each node serves it and not the API server.
    pub proxy_port: Option<u16>,
}

impl Comparison {
    pub fn needs_copy(&self) -> bool {
        !self.own.is_configured_for(&self.addresses)
    }

    /// Why the host could not take the address over. Each is for the operator to fix.
    pub fn differences(&self) -> Vec<Fault> {
        let Self { host, peer, .. } = self;
        let mut found = Vec::new();
        if !self.own.is_installed {
            let fix = format!("run `ssh {host} sudo apt-get install -y keepalived`, or the same with dnf");
            found.push(("keepalived is not installed".to_owned(), fix));
        }
        if let Some(port) = self.proxy_port.filter(|_| !self.own.listens_on_endpoint_port) {
            let fix = format!("set up the load balancer on {host} as it is on {peer}");
            found.push((format!("nothing listens on the endpoint's port {port}"), fix));
        }
        if self.needs_copy() {
            let fix = format!("write {KEEPALIVED_CONFIG} on {host} yourself; the run starts keepalived after the join");
            found.extend(self.obstacles_to_a_copy().into_iter().map(|obstacle| (obstacle, fix.clone())));
        }
        let address = self.addresses.iter().cloned().collect::<Vec<_>>().join(", ");
        let fault = |(problem, fix): (String, String)| {
            Fault::new(format!("{host} could not take over the floating IP {address} as {peer} can: {problem}"))
                .hint(fix)
        };
        found.into_iter().map(fault).collect()
    }

    fn obstacles_to_a_copy(&self) -> Vec<String> {
        let config = self.peers.config();
        let mut found = Vec::new();
        // The RPM installs a sample configuration with addresses, which nothing runs.
        if self.own.is_active {
            found.push("its keepalived already runs for other addresses".to_owned());
        }
        if config.names_hosts {
            found.push("the peer's configuration names the addresses of hosts, as unicast does".to_owned());
        }
        if config.has_includes {
            found.push("the peer's configuration includes other files".to_owned());
        }
        for name in BTreeSet::from_iter(&config.interfaces) {
            if !self.own.interfaces.contains(name) {
                found.push(format!("it has no interface {name}"));
            }
        }
        for path in &config.scripts {
            if !self.peers.files.contains(path) && !self.own.programs.contains(path) {
                found.push(format!("it has no {path}, and only files in {KEEPALIVED_DIR} are copied"));
            }
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONFIG: &str = "vrrp_script a { script /etc/keepalived/check.sh }
        vrrp_instance api { interface eth0 virtual_ipaddress { 10.0.0.100/24 } }";

    type Edit = fn(&mut Comparison);

    fn comparison() -> Comparison {
        let own = Keepalived { is_installed: true, interfaces: vec!["eth0".into()], ..Keepalived::default() };
        let files = vec!["/etc/keepalived/check.sh".into()];
        let peers = Keepalived { is_active: true, text: CONFIG.into(), files, ..own.clone() };
        let addresses = ["10.0.0.100".to_owned()].into();
        Comparison { host: "cp4".into(), own, peer: "cp2".into(), peers, addresses, proxy_port: None }
    }

    #[test]
    fn only_a_running_keepalived_with_that_very_address_can_hold_it() {
        let Comparison { peers, addresses, .. } = comparison();
        assert!(peers.can_hold(&addresses));
        assert!(!peers.can_hold(&["10.0.0.10".to_owned()].into()));
        assert!(!Keepalived { is_active: false, ..peers }.can_hold(&addresses));
    }

    #[test]
    fn what_a_copy_cannot_give_is_a_difference() {
        assert!(comparison().differences().is_empty());
        let cases: [(Edit, &str); 7] = [
            (|it| it.own.is_installed = false, "keepalived is not installed"),
            (|it| it.proxy_port = Some(8443), "port 8443"),
            (|it| it.own.interfaces = vec!["ens3".into()], "no interface eth0"),
            (|it| it.peers.text += " unicast_peer { 10.0.0.1 }", "unicast"),
            (|it| it.peers.text += " include more.conf", "includes other files"),
            (|it| it.peers.files.clear(), "no /etc/keepalived/check.sh"),
            (|it| it.own.is_active = true, "other addresses"),
        ];
        for (edit, words) in cases {
            let mut seen = comparison();
            edit(&mut seen);
            let messages: Vec<String> = seen.differences().into_iter().map(|fault| fault.message).collect();
            assert!(messages.len() == 1 && messages[0].contains(words), "{messages:?}");
        }
    }

    #[test]
    fn a_sample_configuration_is_replaced() {
        let mut seen = comparison();
        seen.own.text = CONFIG.replace("100", "200");
        assert!(seen.needs_copy() && seen.differences().is_empty());
    }

    #[test]
    fn a_configuration_that_the_operator_wrote_is_kept() {
        let mut seen = comparison();
        seen.peers.text += " unicast_peer { 10.0.0.1 }";
        seen.own.text = seen.peers.text.clone();
        assert!(!seen.needs_copy() && seen.differences().is_empty());
    }
}
