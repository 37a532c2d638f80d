//! `control_plane.places`

use std::collections::BTreeMap;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Query, Scope};
use crate::cluster::collect::{dns, keepalived};
use crate::decide::node::assignment::{Assignment, ClusterState, JoinRequest};
use crate::inventory::edit::{self, MEMBER_NAME};
use crate::layout::kubeadm::config_maps::configured_endpoint;
use crate::model::document::Document;
use crate::model::fault::Result;
use crate::model::name::HostName;
use crate::model::text;
use crate::operations::context::Reader;
use crate::operations::output::Output;

/// Gives each new host the roles of the host that it replaces.
#[derive(Deserialize, JsonSchema)]
pub struct AssignRoles {
    /// The hosts that join.
    new: Vec<HostName>,
    /// The hosts that they replace, in the same order, if any.
    #[serde(default)]
    replacing: Vec<HostName>,
    /// Kubespray joins them, after the old hosts are removed.
    #[serde(default)]
    by_kubespray: bool,
}

impl Query for AssignRoles {
    const NAME: &str = "control_plane.places";
    const SCOPE: Scope = Scope::Cluster;
    const IS_INTERNAL: bool = true;
    type Outputs = Assignment;

    async fn read(&self, cx: &Reader<'_>) -> Result<Output<Assignment>> {
        let cluster = cx.cluster;
        let membership = cluster.membership().await?;
        let (donor, donor_facts) = cluster.donor(&self.replacing).await?;
        let mut nodes = BTreeMap::new();
        for host in self.replacing.iter().chain(&self.new).chain([&donor]) {
            nodes.extend(cluster.node(host).await?.map(|node| (host.clone(), node)));
        }
        let mut facts = IndexMap::new();
        for host in cluster.hosts().iter().chain(&self.replacing) {
            facts.insert(host.clone(), cluster.facts(host).await.ok());
        }
        let inventory = &cluster.fleet.inventory;
        let state =
            ClusterState { membership: &membership, inventory, facts, nodes, donor: &donor, donor_facts: &donor_facts };
        let request = JoinRequest { new: &self.new, replacing: &self.replacing, by_kubespray: self.by_kubespray };
        let mut assignment = Assignment::decide(request, &state)?;
        if !assignment.api_servers.is_empty() && has_keepalived(cx, &donor).await? {
            assignment.keepalived = assignment.api_servers.clone();
        }
        if self.by_kubespray {
            self.require_editable(cx, &assignment)?;
        }
        let mut lines: Vec<String> = self.new.iter().map(|host| assignment.describe(host)).collect();
        if lines.is_empty() {
            lines.push(format!(
                "{} may have server lists to update",
                text::count(assignment.hosts_with_server_lists.len(), "host")
            ));
        }
        Ok(Output::new(lines.join("; ")).with(assignment))
    }
}

async fn has_keepalived(cx: &Reader<'_>, donor: &HostName) -> Result<bool> {
    let config = cx.cluster.configuration().await?;
    let Some(endpoint) = configured_endpoint(&config) else {
        return Ok(false);
    };
    let addresses = dns::resolve(&*cx.cluster.fleet.host(donor)?, &endpoint.host).await?;
    Ok(!keepalived::holders(cx.cluster, &addresses, endpoint.port, &[]).await?.is_empty())
}

impl AssignRoles {
    /// Kubespray must not see the inventory as it is, so that is found out before the old hosts have gone.
    fn require_editable(&self, cx: &Reader<'_>, assignment: &Assignment) -> Result<()> {
        let path = &cx.cluster.fleet.inventory.path;
        let trial = |file: edit::File| {
            let pinned =
                edit::set_member_names(&file, &Document::read(file.path())?.text, &assignment.etcd_member_names)?;
            let swap = |text: String, (old, new): (&HostName, &HostName)| {
                edit::replace_host(&file, &text, old, new, &assignment.peers)
            };
            self.replacing.iter().zip(&self.new).try_fold(pinned, swap)
        };
        edit::File::of(&cx.cluster.fleet.inventory).and_then(trial).map(drop).map_err(|fault| {
            let hint = format!("write one host per line in that file, and keep {MEMBER_NAME} out of host_vars");
            fault.within(format!("{} cannot be edited for Kubespray", path.display())).hint(hint)
        })
    }
}
