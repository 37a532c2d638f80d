//! `rebuild.choose`

use std::collections::BTreeSet;
use std::time::Duration;

use futures::future::{join_all, try_join_all};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::new_host;
use crate::actions::{Query, Scope};
use crate::cluster::api::SERVICE_NAME;
use crate::cluster::collect::{dns, installations, kubelet, restore_tools};
use crate::cluster::store::backup::Backup;
use crate::decide::ca;
use crate::decide::etcd::restore_plan::choice::Choice;
use crate::decide::etcd::restore_plan::{bumped_revision, can_bump, snapshot_fault};
use crate::decide::rebuild::endpoint::{self, Candidate, Endpoint};
use crate::decide::rebuild::inventory_changes::{self, InventoryChange};
use crate::decide::rebuild::old_hosts::{OldHosts, SeenHost};
use crate::decide::rebuild::template::Template;
use crate::formats::address::{Address, Reach};
use crate::formats::certificate::key_pins;
use crate::layout::kubeadm::config_maps::configured_endpoint;
use crate::layout::kubespray::member_names::{self, Names};
use crate::model::fault::{Fault, FaultKind, Result};
use crate::model::impact::Impact;
use crate::model::name::HostName;
use crate::model::text;
use crate::operations::context::{Reader, require};
use crate::operations::join::joining_node::JoiningNode;
use crate::operations::liveness::require_off;
use crate::operations::output::Output;
use crate::transport::tls::Dialer;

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

/// The cluster's hosts, and the others of the inventory that the backup names.
async fn see_hosts(cx: &Reader<'_>, template: &Template) -> Result<Vec<SeenHost>> {
    let inventory = &cx.cluster.fleet.inventory;
    let saved =
        template.node.hosts.iter().map(|it| it.host.clone()).filter(|host| inventory.hosts.contains_key(host.as_str()));
    let hosts: BTreeSet<HostName> = cx.cluster.hosts().into_iter().chain(saved).collect();
    let listed = inventory.control_hosts();
    let see = async |host: &HostName| {
        let facts = match cx.cluster.facts(host).await {
            Err(fault) if fault.kind == FaultKind::Unreachable => None,
            facts => Some(facts?),
        };
        Ok(SeenHost { identity: cx.cluster.identity(host).await?, is_listed: listed.contains(host), facts })
    };
    try_join_all(hosts.iter().map(see)).await
}

/// The nodes that trust the backup's CA, and whose kubelet runs. It refuses if all nodes trust another.
fn workers(seen: &[SeenHost], template: &Template, backup: &Backup) -> Result<Vec<HostName>> {
    let nodes =
        seen.iter().filter_map(|host| Some((&host.identity.host, host.facts.as_ref().filter(|it| it.has_joined())?)));
    let (own, foreign): (Vec<_>, Vec<_>) =
        nodes.partition(|(_, facts)| ca::overlap(&facts.kubelet_ca, &template.facts.ca));
    if let Some((host, _)) = foreign.first().filter(|_| own.is_empty()) {
        return Err(Fault::new(format!(
            "{} is from another cluster: the kubelet on {host} does not trust its CA",
            backup.location
        ))
        .hint("use a backup of this cluster"));
    }
    Ok(own.into_iter().filter(|(_, facts)| facts.kubelet_is_active).map(|(host, _)| host.clone()).collect())
}

/// An inventory can be out of date, so this also tries the ways by which the nodes themselves reach the API.
/// An old address that no inventory host has may be another machine's by now, so only the cluster's CAs count there.
async fn require_no_server(
    cx: &Reader<'_>,
    template: &Template,
    witnesses: &[HostName],
    old_addresses: &[String],
) -> Result<()> {
    let etcd = template.etcd()?;
    let answers = async |host: &HostName, server: Address, name: &str, ca: &str| {
        let dialer = Dialer::anonymous(cx.cluster.fleet.host(host).ok()?, (&server.host, server.port), name, ca);
        tokio::time::timeout(Duration::from_secs(3), dialer.ok()?.dial()).await.ok()?.ok()?;
        Some(
            Fault::new(format!("a server of this cluster still answers {host} at {server}"))
                .hint("add its host to the inventory, and run `runbook status`"),
        )
    };
    let from_one = async |host: &HostName| {
        let own = kubelet::read(cx.cluster, host).await.ok().and_then(|kubelet| kubelet.server);
        let at = |port| old_addresses.iter().map(move |address| Address { host: address.clone(), port });
        let api_servers =
            own.or(configured_endpoint(&template.node.configuration)).into_iter().chain(at(template.api.address.port));
        let of_api = join_all(api_servers.map(|server| answers(host, server, SERVICE_NAME, &template.facts.ca)));
        let of_etcd =
            join_all(at(etcd.client.port).map(|server| answers(host, server, "localhost", &etcd.credentials.ca)));
        let (of_api, of_etcd) = futures::join!(of_api, of_etcd);
        of_api.into_iter().chain(of_etcd).flatten().next()
    };
    Fault::all(join_all(witnesses.iter().map(from_one)).await.into_iter().flatten().take(1))
}

async fn candidate(cx: &Reader<'_>, via: &HostName, address: Option<Address>) -> Result<Option<Candidate>> {
    let Some(address) = address else { return Ok(None) };
    let host = cx.cluster.fleet.host(via)?;
    let (resolved, reach) =
        futures::try_join!(dns::resolve(&host, &address.host), host.reach(&address.host, address.port))?;
    Ok(Some(Candidate { address, resolved, is_open: reach == Reach::Open }))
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
        Fault::all(key_pins(&template.facts.ca).first().and_then(|pin| snapshot_fault(&backup.snapshot, pin)))?;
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
        let (lines, follow_ups) = explain(&backup, &template, &seen, &outputs, (moved_from, &servers));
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

/// The plan's lines, and what is left for the operator to do.
fn explain(
    backup: &Backup,
    template: &Template,
    seen: &[SeenHost],
    outputs: &Outputs,
    (moved_from, servers): (Option<Address>, &[(HostName, Address)]),
) -> (Vec<String>, Vec<String>) {
    let Choice { members, endpoint, bump, revision, fenced, workers, .. } = &outputs.restore;
    let mut lines = vec![
        format!("restore {} on {}: {} keys, checksum OK", backup.describe(), text::list(members), backup.snapshot.keys),
        "will be lost: every write since then; pods that were created since are stopped".to_owned(),
    ];
    let mut follow_ups = Vec::new();
    if *bump == 0 {
        lines.push(
            "this etcd version cannot bump the revision or mark it compacted, so watchers keep stale caches".to_owned(),
        );
        follow_ups.push("Restart every pod that watches the API, such as the CNI, DNS and operators".to_owned());
    } else {
        lines.push(format!("the revision jumps to {revision} and is marked compacted"));
    }
    if outputs.has_outside_endpoint {
        let addresses: Vec<String> = servers.iter().map(|(_, address)| address.to_string()).collect();
        lines.push(format!(
            "point the load balancer or DNS behind {endpoint} at {} now, because the run waits for it",
            text::list(&addresses)
        ));
    }
    if let Some(old) = moved_from {
        lines.push(format!("the endpoint moves from {old} to {endpoint}"));
        follow_ups
            .push(format!("Point kubeconfigs, DNS names and CNI settings outside the nodes at https://{endpoint}"));
    }
    let extras = template.extras();
    if !extras.is_empty() {
        lines.push(format!("not installed, because they may be one host's own: {}", text::list(&extras)));
        follow_ups.push(format!(
            "Set these up on the new nodes if you need them; the backup's node-files.tar has them: {}",
            text::list(&extras)
        ));
    }
    follow_ups.extend((!fenced.is_empty()).then(|| {
        format!(
            "Keep {} off. An old node still has the cluster's keys and its old data, until it is wiped",
            text::list(fenced)
        )
    }));
    let is_missed = |host: &&SeenHost| {
        let name = &host.identity.host;
        !workers.contains(name)
            && !fenced.contains(&name.to_string())
            && host.facts.as_ref().is_none_or(|facts| facts.has_joined())
    };
    follow_ups.extend(seen.iter().filter(is_missed).map(|host| {
        format!("{} is unreachable, or its kubelet is not running. Once that is fixed, `runbook diagnose` says how to reconnect it", host.identity.host)
    }));
    follow_ups.extend(template.facts.layout.is_kubespray().then(|| {
        "Run Kubespray's cluster.yml when you have time. It gives the new nodes the container runtime's registry mirrors \
         and the DNS settings, and updates any CNI configuration that lists the etcd members".to_owned()
    }));
    follow_ups.push("Make a new backup: runbook apply etcd-backup -i INVENTORY".to_owned());
    (lines, follow_ups)
}
