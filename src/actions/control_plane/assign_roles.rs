//! `control_plane.places`

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::Query;
use crate::cluster::collect::node_roles;
use crate::decide::etcd::membership::Membership;
use crate::formats::nodes;
use crate::inventory::edit::{self, MEMBER_NAME};
use crate::layout::etcd::{EtcdDeployment, EtcdTopology};
use crate::layout::facts::host::HostFacts;
use crate::layout::kubespray::etcd_service::CA_KEY;
use crate::layout::kubespray::member_names::{self, Names};
use crate::layout::kubespray::{ETCD_SSL_DIR, KUBESPRAY_PKI};
use crate::model::document::Document;
use crate::model::fault::{Fault, Result};
use crate::model::shell::quote;
use crate::model::work::Output;
use crate::model::{text, to_value};
use crate::operations::context::{Reader, require};

/// Decides what each new host does: what the host that it replaces did. Gives `api_servers`, and `untainted` among them; `members`, their names by host;
/// `services`, those of them that kubeadm does not add; `pins` and `peers` for `inventory.replace`; `listers`, the hosts for
/// `control_plane.server_lists`; `loopback`, if that is where the control planes' kubeconfigs point; and Kubespray's `command`.
#[derive(Deserialize, JsonSchema)]
pub struct AssignRoles {
    /// The hosts that join.
    new: Vec<String>,
    /// The hosts that they replace, in the same order, if any.
    #[serde(default)]
    replacing: Vec<String>,
    /// Kubespray is to join them, once the old hosts have left.
    #[serde(default)]
    by_kubespray: bool,
}

#[derive(Default, Serialize)]
struct Decided {
    api_servers: Vec<String>,
    /// Those of them that run workloads too.
    untainted: Vec<String>,
    members: Names,
    services: Names,
    pins: Names,
    peers: Vec<String>,
    #[serde(rename = "listers")]
    hosts_with_server_lists: Vec<String>,
    loopback: Option<String>,
    command: String,
}

impl Decided {
    fn describe(&self, host: &String) -> String {
        let api = self.api_servers.contains(host).then(|| "an API server".to_owned());
        let stacked = self.members.contains_key(host).then(|| "stacked etcd".to_owned());
        let etcd = self.services.get(host).map(|name| format!("the etcd service {name}")).or(stacked);
        format!("{host} will run {}", api.into_iter().chain(etcd).collect::<Vec<_>>().join(" and "))
    }
}

impl Query for AssignRoles {
    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        let (membership, mut decided) = (cx.cluster.membership().await?, Decided::default());
        let (donor, donor_facts) = cx.cluster.donor(&self.replacing).await?;
        if self.by_kubespray {
            self.require_kubespray_can_join(&membership, &donor, &donor_facts)?;
        }
        for (at, host) in self.new.iter().enumerate() {
            let predecessor = self.replacing.get(at).unwrap_or(host);
            let roles = node_roles::read(cx.cluster, &membership, predecessor).await?;
            // Where control planes run workloads, as in small clusters, kubeadm's taint would strand those.
            let model = cx.cluster.node(predecessor).await?.or(cx.cluster.node(&donor).await?);
            decided.untainted.extend(model.is_some_and(|node| nodes::runs_workloads(&node)).then(|| host.clone()));
            decided.api_servers.extend(roles.api.then(|| host.clone()));
            decided.members.extend(roles.etcd.then(|| (host.clone(), host.clone())));
        }
        let inventory = &cx.cluster.fleet.inventory;
        let loses_member = membership.members.iter().any(|entry| entry.is_among(&self.replacing));
        if membership.deployment == EtcdDeployment::Systemd && (loses_member || !decided.members.is_empty()) {
            self.require_first_member_has_ca(cx).await?;
            let present =
                membership.members.iter().filter_map(|entry| Some((entry.host.clone()?, entry.member.name.clone())));
            let (members, new) = (present.collect(), Vec::from_iter(decided.members.into_keys()));
            decided.members = member_names::choose(inventory, &members, &self.replacing, &new);
            decided.pins = member_names::pins(inventory, &members, &self.replacing, &decided.members);
            decided.services = decided.members.clone();
        }
        // Where duties can differ, a host that the inventory has placed is put in no further group.
        let is_placed =
            self.replacing.is_empty() && self.new.iter().all(|host| inventory.control_hosts().contains(host));
        decided.peers = match membership.topology {
            EtcdTopology::External if is_placed => Vec::new(),
            EtcdTopology::External => membership.api_hosts.clone(),
            EtcdTopology::Stacked => membership.hosts().cloned().collect(),
        };
        decided.peers.retain(|host| !self.replacing.contains(host));
        if self.by_kubespray {
            self.require_editable(cx, &decided)?;
        }
        decided.hosts_with_server_lists = self.hosts_with_server_lists(cx).await;
        decided.loopback = donor_facts.endpoint.as_ref().filter(|server| server.is_loopback()).map(ToString::to_string);
        let staying = membership.members.iter().filter(|entry| !entry.is_among(&self.replacing)).count();
        decided.command = format!(
            "ansible-playbook -i {} --become cluster.yml{}",
            inventory.paths().iter().map(|path| quote(&path.to_string_lossy())).collect::<Vec<_>>().join(" -i "),
            // Kubespray asserts an odd number of members.
            if (staying + decided.members.len()).is_multiple_of(2) { " -e ignore_assert_errors=yes" } else { "" }
        );
        let mut lines: Vec<String> = self.new.iter().map(|host| decided.describe(host)).collect();
        if lines.is_empty() {
            lines.push(format!("{} may list it", text::count(decided.hosts_with_server_lists.len(), "host")));
        }
        let fields = to_value(decided).as_object().cloned().unwrap_or_default();
        Ok(Output { fields, ..Output::new(lines.join("; ")) })
    }
}

impl AssignRoles {
    /// Kubespray mints a new CA if the group's first host lacks the key.
    async fn require_first_member_has_ca(&self, cx: &Reader<'_>) -> Result<()> {
        let group = cx.cluster.fleet.inventory.etcd_hosts();
        let Some(first) = group.iter().find(|host| !self.replacing.contains(host) && !self.new.contains(host)) else {
            return Ok(());
        };
        let has_key = cx.cluster.facts(first).await.is_ok_and(|facts| facts.service().is_some_and(|it| it.has_ca_key));
        require(has_key || self.replacing.is_empty() && !self.by_kubespray, || {
            format!(
                "{first} would be first in the group `etcd` without the CA's key, so Kubespray would mint another CA"
            )
        })
        .map_err(|fault| {
            fault.hint(format!("put a healthy member that has {ETCD_SSL_DIR}/ssl/{CA_KEY} first in that group"))
        })
    }

    fn require_kubespray_can_join(&self, membership: &Membership, donor: &str, facts: &HostFacts) -> Result<()> {
        if !facts.layout.is_kubespray() {
            let fault = Fault::new(format!("Kubespray has not set this cluster up: {donor} has no {KUBESPRAY_PKI}"));
            return Err(fault.hint("leave `join` out"));
        }
        require(!membership.grows_first(&self.replacing), || {
            format!(
                "{} must stay until the successor has joined, and Kubespray joins only afterwards",
                text::list(&self.replacing)
            )
        })
        .map_err(|fault| fault.hint("replace one host at a time; in a cluster of one or two, leave `join` out"))
    }

    /// Kubespray must not see the inventory as it is, so that is found out before the old hosts have gone.
    fn require_editable(&self, cx: &Reader<'_>, decided: &Decided) -> Result<()> {
        let path = &cx.cluster.fleet.inventory.path;
        let trial = |file: edit::File| {
            let pinned = edit::pin_members(&file, &Document::read(file.path())?.text, &decided.pins)?;
            let swap = |text: String, (old, new): (&String, &String)| {
                edit::replace_host(&file, &text, old, new, &decided.peers)
            };
            self.replacing.iter().zip(&self.new).try_fold(pinned, swap)
        };
        edit::File::of(&cx.cluster.fleet.inventory).and_then(trial).map(drop).map_err(|fault| {
            let hint = format!("write one host a line there, and keep {MEMBER_NAME} out of host_vars");
            fault.within(format!("{} cannot be edited for Kubespray", path.display())).hint(hint)
        })
    }

    /// A host that is out of reach may have a list too, and is named for a person by the step that skips it.
    async fn hosts_with_server_lists(&self, cx: &Reader<'_>) -> Vec<String> {
        let (mut hosts_with_server_lists, mut unknown) = (BTreeSet::new(), self.new.clone());
        for host in cx.cluster.hosts().into_iter().filter(|host| !self.replacing.contains(host)) {
            match cx.cluster.facts(&host).await {
                Ok(facts) => hosts_with_server_lists.extend(facts.has_server_list().then_some(host)),
                Err(_) => unknown.push(host),
            }
        }
        let mut leaving_has_one = false;
        for host in &self.replacing {
            leaving_has_one |= cx.cluster.facts(host).await.is_ok_and(|facts| facts.has_server_list());
        }
        if leaving_has_one || !hosts_with_server_lists.is_empty() {
            hosts_with_server_lists.extend(unknown);
        }
        hosts_with_server_lists.into_iter().collect()
    }
}
