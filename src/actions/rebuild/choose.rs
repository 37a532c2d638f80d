//! `rebuild.choose`

use std::collections::BTreeSet;
use std::time::Duration;

use futures::future::try_join_all;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::explanation::explain;
use super::new_host;
use super::old_cluster::{candidate, require_no_server, see_hosts, workers};
use crate::actions::{Query, Scope};
use crate::cluster::collect::{installations, restore_tools};
use crate::cluster::store::backup::Backup;
use crate::decide::etcd::restore_plan::choice::Choice;
use crate::decide::etcd::restore_plan::{bumped_revision, can_bump, snapshot_fault};
use crate::decide::rebuild::endpoint::{self, Endpoint};
use crate::decide::rebuild::inventory_changes::{self, InventoryChange};
use crate::decide::rebuild::old_hosts::{OldHosts, SeenHost};
use crate::decide::rebuild::template::Template;
use crate::formats::address::Address;
use crate::formats::certificate::key_pins;
use crate::layout::kubeadm::config_maps::configured_endpoint;
use crate::layout::kubespray::member_names::{self, Names};
use crate::model::fault::{Fault, Result};
use crate::model::impact::Impact;
use crate::model::name::HostName;
use crate::operations::context::{Reader, require};
use crate::operations::join::joining_node::JoiningNode;
use crate::operations::liveness::require_off;
use crate::operations::output::Output;

/// More would add only time.
const WITNESSES: usize = 3;

/// Requires that no old control-plane node can be alive, and that the backup and the blank hosts suffice for new ones.
#[derive(Deserialize, JsonSchema)]
pub struct Choose {
    /// A backup, on this machine or in S3.
    snapshot: String,
    /// The file of the private key that decrypts it.
    identity: Option<String>,
    /// The blank hosts.
    new: Vec<HostName>,
    /// The old hosts, or their addresses, that you confirm are off.
    #[serde(default)]
    fenced: Vec<String>,
    /// The new API endpoint; by default the old one if it can still work, or else the first new host.
    endpoint: Option<String>,
    /// An etcdutl on this machine, which is uploaded if the host has none.
    etcdutl: Option<String>,
    /// Go on even if the new nodes will lack something that the old ones had.
    #[serde(default)]
    accept_differences: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    #[serde(flatten)]
    restore: Choice,
    /// The names of the members by host, if etcd is a service.
    #[schemars(with = "std::collections::BTreeMap<String, String>")]
    services: Names,
    /// Those of the names that the inventory must pin.
    #[schemars(with = "std::collections::BTreeMap<String, String>")]
    pins: Names,
    /// Some hosts that look at the old nodes and at the endpoint.
    witnesses: Vec<HostName>,
    /// Whether a load balancer or DNS must be pointed at the new hosts.
    has_outside_endpoint: bool,
    /// The arguments of each edit of the inventory.
    inventory_changes: Vec<InventoryChange>,
}

impl Choose {
    async fn check_hosts(
        &self,
        cx: &Reader<'_>,
        (backup, template): (&Backup, &Template),
        nodes: &[(&HostName, JoiningNode)],
        endpoint: &Endpoint,
        workers: &[HostName],
    ) -> Result<()> {
        let clock_offset = cx.cluster.facts(workers.first().unwrap_or(&endpoint.seed)).await?.clock_offset;
        let check = async |(host, joining): &(&HostName, JoiningNode)| {
            let preparation = new_host::preparation(cx, template, (host, joining), &endpoint.address, workers).await?;
            let sizes = (backup.snapshot.status.db_bytes, clock_offset);
            let mut faults = new_host::faults(cx, template, (host, joining), &preparation, sizes).await?;
            let waivable = |fault: Fault| {
                let hint = format!(
                    "{}; or go on without, with -e accept_differences=true",
                    fault.hint.clone().unwrap_or_default()
                );
                fault.hint(hint)
            };
            faults.extend(preparation.plan.differences.into_iter().filter(|_| !self.accept_differences).map(waivable));
            if nodes
                .iter()
                .any(|(other, it)| other < host && (it.name == joining.name || it.address == joining.address))
            {
                let problem = format!(
                    "{host} has the name {} or the address {} of another new host",
                    joining.name, joining.address
                );
                faults.push(Fault::new(problem).hint("give each its own hostname and address"));
            }
            Ok::<_, Fault>(faults)
        };
        Fault::all(try_join_all(nodes.iter().map(check)).await?.into_iter().flatten())?;
        // An image that is yet to be pulled cannot be looked into, and the programs of a service come from the backup.
        let tools = restore_tools::read(cx.cluster, &endpoint.seed, &template.facts).await?;
        if tools.has_own_programs() && template.facts.service().is_none() {
            restore_tools::choose(cx.cluster, &endpoint.seed, &template.facts, self.etcdutl.as_deref()).await?;
        }
        Ok(())
    }
}

impl Query for Choose {
    const NAME: &str = "rebuild.choose";
    const SCOPE: Scope = Scope::Cluster;
    const IMPACT: Impact = Impact::ChoosesData;
    const IS_INTERNAL: bool = true;
    type Outputs = Outputs;

    async fn read(&self, cx: &Reader<'_>) -> Result<Output<Outputs>> {
        require(!self.new.is_empty(), || "`new` names no host".to_owned())?;
        let requested = self.endpoint.as_deref().filter(|text| !text.is_empty()).map(Address::parse).transpose()?;
        let backup = cx.backup(&self.snapshot, self.identity.as_deref()).await?;
        backup.verify_files().await?;
        let template = super::template(&backup).await?;
        Fault::all(
            key_pins(&template.facts.ca)
                .first()
                .and_then(|pin| snapshot_fault(&backup.snapshot, std::slice::from_ref(pin))),
        )?;
        installations::read(cx.cluster, BTreeSet::from_iter(self.new.clone()), Duration::MAX)
            .await
            .require_no_other_layout()?;

        let seen = see_hosts(cx, &template).await?;
        let workers = workers(&seen, &template, &backup)?;
        let mut old =
            OldHosts::check(&template.node.hosts, &seen, &self.new, &self.fenced, &backup.location.to_string())?;
        let identify = async |host| Ok::<_, Fault>((host, new_host::identify(cx, &template, host).await?));
        let nodes = try_join_all(self.new.iter().map(identify)).await?;
        let witnesses: Vec<HostName> =
            workers.iter().take(WITNESSES - 1).chain(&self.new).take(WITNESSES).cloned().collect();
        let old_endpoint = configured_endpoint(&template.node.configuration).or(template.facts.endpoint.clone());
        let (_, _, previous, requested) = futures::try_join!(
            require_off(cx, &old.fenced, &witnesses),
            require_no_server(cx, &template, &witnesses, &old.unlisted_addresses),
            candidate(cx, &witnesses[0], old_endpoint.clone()),
            candidate(cx, &witnesses[0], requested)
        )?;
        let api_address = |it: &JoiningNode| Address { host: it.reached_at.clone(), port: it.api_port };
        let servers: Vec<(HostName, Address)> =
            nodes.iter().map(|(host, it)| ((*host).clone(), api_address(it))).collect();
        let endpoint = endpoint::choose(previous, requested, &servers, &old.stale)?;
        self.check_hosts(cx, (&backup, &template), &nodes, &endpoint, &workers).await?;

        let moved_from = old_endpoint.filter(|address| *address != endpoint.address);
        old.stale.extend(moved_from.as_ref().map(Address::to_string));
        let outputs = self.outputs(cx, (&backup, &template), &seen, old, &endpoint, (workers, witnesses))?;
        let (lines, follow_ups) =
            explain(&backup, &template, &seen, &outputs.restore, endpoint.is_outside, (moved_from, &servers));
        Ok(Output::new(lines.join("\n")).with(outputs).leaving(follow_ups))
    }
}

impl Choose {
    fn outputs(
        &self,
        cx: &Reader<'_>,
        (backup, template): (&Backup, &Template),
        seen: &[SeenHost],
        old: OldHosts,
        endpoint: &Endpoint,
        (workers, witnesses): (Vec<HostName>, Vec<HostName>),
    ) -> Result<Outputs> {
        let inventory = &cx.cluster.fleet.inventory;
        let source = &backup.snapshot.status;
        let markers = seen.iter().flat_map(|host| &host.facts).flat_map(|facts| &facts.restore_markers);
        let revision = bumped_revision(markers.map(|marker| marker.revision).fold(source.revision, i64::max));
        let others: Vec<HostName> = self.new.iter().filter(|host| **host != endpoint.seed).cloned().collect();
        let members = [std::slice::from_ref(&endpoint.seed), &others].concat();
        let listed = Vec::from_iter(
            inventory.etcd_hosts().into_iter().chain(inventory.control_hosts()).collect::<indexmap::IndexSet<_>>(),
        );
        let (services, pins) = match template.facts.service() {
            Some(_) => member_names::by_position(inventory, &inventory_changes::order_afterwards(&listed, &self.new)),
            None => Default::default(),
        };
        let restore = Choice {
            restores: true,
            voters: source.members.len(),
            seed: endpoint.seed.clone(),
            control_planes: members.clone(),
            participants: members.clone(),
            nodes: [members.clone(), workers.clone()].concat(),
            snapshot: Some(backup.location.to_string()),
            sha256: Some(backup.snapshot.sha256.clone()),
            bump: if can_bump(&template.etcd()?.version) { revision - source.revision } else { 0 },
            old_members: source.members.iter().map(|member| member.id).collect(),
            ca_pin: key_pins(&template.facts.ca_bundle()).into_iter().next().unwrap_or_default(),
            endpoint: endpoint.address.to_string(),
            stale: old.stale,
            // An API server that uses only its own member cannot reach the new ones.
            fence: old
                .fenced_addresses
                .into_iter()
                .filter(|it| template.facts.lists_etcd_members() && it.parse::<std::net::IpAddr>().is_ok())
                .collect(),
            fenced: old.fenced,
            revision,
            members,
            others,
            workers,
            ..Choice::default()
        };
        let inventory_changes = inventory_changes::changes(&listed, &self.new);
        Ok(Outputs { restore, services, pins, witnesses, has_outside_endpoint: endpoint.is_outside, inventory_changes })
    }
}
