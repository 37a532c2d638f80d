//! Compares a new host with a peer, and gives it what it lacks.

use std::sync::Arc;

use super::joining_node::JoiningNode;
use super::staging_dir::StagingDir;
use crate::cluster::collect::{dns, files, node_setup};
use crate::decide::node::setup::kubelet_flags::{self, NewNode, is_same_family};
use crate::decide::node::setup::plan::{Comparison, Item, SetupPlan};
use crate::formats::address::is_anywhere;
use crate::formats::flags::Flags;
use crate::formats::version::Version;
use crate::layout::facts::host::HostFacts;
use crate::layout::kubeadm::config_maps::{configured_endpoint, kubelet_config_path};
use crate::layout::kubespray::KUBESPRAY_KUBELET_ENV;
use crate::model;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::operations::context::{Reader, Writer};
use crate::shell::{Script, one_liner};

const FIRST_WITH_KUBELET_PATCHES: Version = Version::minor(1, 25);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NodeRole {
    ControlPlane,
    Worker,
    /// It runs only etcd, under a standalone kubelet.
    EtcdHost,
}

impl NodeRole {
    pub fn of(as_worker: bool) -> Self {
        if as_worker { Self::Worker } else { Self::ControlPlane }
    }
}

/// The nodes in this role whose kubelet runs, without `leaving` unless no other is left. The one to copy is first.
/// A first worker takes after the control-plane nodes.
pub async fn peers(
    cx: &Reader<'_>,
    host: &HostName,
    role: NodeRole,
    leaving: &[HostName],
) -> Result<Vec<(HostName, Arc<HostFacts>)>> {
    let others = [leaving, &[host.to_owned()]].concat();
    let (donor, donor_facts) = cx.cluster.donor(&others).await?;
    let mut nodes = cx.cluster.reachable(cx.cluster.hosts()).await;
    nodes.retain(|(other, facts)| other != host && !facts.kubelet_command.is_empty());
    if role == NodeRole::EtcdHost {
        let members = cx.cluster.membership().await?.healthy_hosts();
        nodes.retain(|(other, _)| members.contains(other));
    } else {
        nodes.retain(|(_, facts)| facts.has_joined() && facts.kubelet_ca == donor_facts.kubelet_ca);
        let is_worker = |(_, facts): &(HostName, Arc<HostFacts>)| facts.api.is_none();
        let wants_workers = role == NodeRole::Worker && nodes.iter().any(is_worker);
        nodes.retain(|node| is_worker(node) == wants_workers);
    }
    if nodes.iter().any(|(other, _)| !leaving.contains(other)) {
        nodes.retain(|(other, _)| !leaving.contains(other));
    }
    let all: Vec<Flags> = nodes.iter().map(|(_, facts)| Flags::of_command(&facts.kubelet_command)).collect();
    let shared: Vec<_> = all.iter().map(kubelet_flags::shared).collect();
    nodes.sort_by_cached_key(|(other, facts)| {
        let flags = Flags::of_command(&facts.kubelet_command);
        let own = kubelet_flags::shared(&flags);
        (std::cmp::Reverse(shared.iter().filter(|theirs| **theirs == own).count()), *other != donor)
    });
    Ok(nodes)
}

/// The new host's address of each family in which the peer's kubelet has one: from the inventory, or else the one from
/// which it reaches the peer.
pub async fn addresses(cx: &Reader<'_>, host: &HostName, joining: &JoiningNode, peer: &Flags) -> Result<Vec<String>> {
    let facts = cx.cluster.facts(host).await?;
    let mut addresses = vec![joining.address.clone()];
    for theirs in peer.get("node-ip").unwrap_or_default().split(',').filter(|it| it.parse::<std::net::IpAddr>().is_ok())
    {
        if is_same_family(theirs, &joining.address) {
            continue;
        }
        let declared =
            ["ip6", "ip"].iter().filter_map(|name| cx.cluster.fleet.inventory.setting(host, &[name]).ok()?);
        let source =
            cx.cluster.fleet.host(host)?.inspect(one_liner!(r#"source_address "$PEER""#, PEER = theirs)).await?.stdout;
        let is_usable =
            |own: &String| is_same_family(own, theirs) && facts.addresses.contains(own) && !own.starts_with("fe80:");
        addresses.extend(declared.chain([source.trim().to_owned()]).filter(|own| !is_anywhere(own)).find(is_usable));
    }
    Ok(addresses)
}

pub async fn daemon_set_mounts(cx: &Reader<'_>) -> Result<Vec<String>> {
    let sets = cx.cluster.daemon_sets().await?;
    let volumes = sets.iter().cloned().filter_map(|set| set.spec?.template.spec?.volumes).flatten();
    Ok(volumes.filter_map(|volume| Some(volume.host_path?.path)).collect())
}

/// The API endpoint's name, if the host cannot resolve it.
async fn unresolved_endpoint(cx: &Reader<'_>, host: &HostName, config: &model::Value) -> Result<Option<String>> {
    let Some(endpoint) = configured_endpoint(config) else {
        return Ok(None);
    };
    let addresses = dns::resolve(&*cx.cluster.fleet.host(host)?, &endpoint.host).await?;
    Ok(addresses.is_empty().then_some(endpoint.host))
}

pub struct Preparation {
    pub peer: HostName,
    pub plan: SetupPlan,
    /// Whether kubelet's unit is among what it gets.
    pub brings_unit: bool,
}

impl Preparation {
    pub async fn look(
        cx: &Reader<'_>,
        host: &HostName,
        joining: &JoiningNode,
        role: NodeRole,
        leaving: &[HostName],
    ) -> Result<Self> {
        let peers = peers(cx, host, role, leaving).await?;
        let all_peers: Vec<Flags> = peers.iter().map(|(_, facts)| Flags::of_command(&facts.kubelet_command)).collect();
        let Some((peer_name, _)) = peers.first() else {
            return Err(Fault::new(format!("no peer of {host} has a running kubelet to copy the settings from"))
                .hint(format!("start kubelet on {} first", joining.donor)));
        };
        let (mut peer, facts, config, mounts) = futures::try_join!(
            node_setup::read(cx.cluster, peer_name, None),
            cx.cluster.facts(host),
            cx.cluster.configuration(),
            daemon_set_mounts(cx)
        )?;
        let version =
            config["kubernetesVersion"].as_str().and_then(Version::find_minor).unwrap_or(FIRST_WITH_KUBELET_PATCHES);
        let config_path = kubelet_config_path(version);
        let (own, addresses, mut shared_config, unresolved) = futures::try_join!(
            node_setup::read(cx.cluster, host, Some(&peer)),
            addresses(cx, host, joining, &all_peers[0]),
            cx.cluster.config_document(&config_path, "kubelet"),
            unresolved_endpoint(cx, host, &config)
        )?;
        if role == NodeRole::EtcdHost {
            // It reads no ConfigMap, and forwards no pod's traffic.
            shared_config = model::Value::Null;
            peer.live_sysctls.retain(|key, _| peer.saved_sysctls.contains_key(key));
        }
        let new = NewNode {
            host,
            name: &joining.name,
            addresses: &addresses,
            own_flags: &facts.kubelet_flags,
            has_systemd_resolved: own.has_systemd_resolved,
        };
        let mut plan = SetupPlan::new(&Comparison {
            new,
            host: &own,
            peer_name,
            peer: &peer,
            all_peers: &all_peers,
            shared_config: &shared_config,
            daemon_set_mounts: &mounts,
            unresolved_endpoint: unresolved.as_deref(),
            can_patch_kubelet: version >= FIRST_WITH_KUBELET_PATCHES,
            is_control_plane: role != NodeRole::Worker,
        });
        if peer.files.contains_key(KUBESPRAY_KUBELET_ENV) {
            plan.follow_ups.push(format!(
                "Run Kubespray's cluster.yml when you have time. It gives {host} the container runtime's registry \
                 mirrors and the DNS settings, and updates any CNI configuration that lists the etcd members"
            ));
        }
        Ok(Self { peer: peer_name.clone(), plan, brings_unit: peer.has_admins_unit() })
    }

    /// A line for each change, to go below a plan's summary.
    pub fn lines(&self) -> String {
        self.plan.items.iter().map(|item| format!("\n{item}")).collect()
    }

    /// What is left to the operator after the join. A difference gets this far only if it was accepted.
    pub fn follow_ups(&self) -> Vec<String> {
        let differences =
            self.plan.differences.iter().map(|fault| format!("Fix this difference by hand: {}", fault.message));
        differences.chain(self.plan.follow_ups.iter().cloned()).collect()
    }

    /// Sends the files, and gives the script that makes the changes.
    pub async fn send(&self, cx: &Writer<'_>) -> Result<Script> {
        let mut script = Script::default();
        for (at, item) in self.plan.items.iter().enumerate() {
            let name = format!("setup-{at}");
            script = script.then(match item {
                Item::Write { path, mode, text } => {
                    StagingDir::send_for(cx, &name, text.as_bytes(), path, mode).await?
                }
                Item::Copy { path, mode } => {
                    StagingDir::send_for(cx, &name, &self.download(cx, path).await?, path, mode).await?
                }
                Item::Link { path, target } => {
                    one_liner!(r#"put_link "$FILE" "$TARGET""#, FILE = path, TARGET = target)
                }
                Item::LoadModule(name) => one_liner!(r#"modprobe -- "$NAME""#, NAME = name),
                Item::SetSysctl { key, value } => one_liner!(r#"set_sysctl "$KEY" "$VALUE""#, KEY = key, VALUE = value),
                Item::EnableTimer(name) => one_liner!(r#"enable_timer "$NAME""#, NAME = name),
            });
        }
        if !self.plan.items.is_empty() {
            script = script.then(one_liner!("systemctl daemon-reload"));
        }
        Ok(script)
    }

    /// Sends the patch of kubelet's configuration to the join's directory of patches. Says whether there is one.
    pub async fn send_patch(&self, cx: &Writer<'_>) -> Result<bool> {
        if self.plan.config_patch.is_empty() {
            return Ok(false);
        }
        let patch = model::to_value(&self.plan.config_patch).to_string();
        StagingDir::send(cx, "patches/kubeletconfiguration+json.json", patch.as_bytes()).await.map(|_| true)
    }

    async fn download(&self, cx: &Writer<'_>, path: &str) -> Result<Vec<u8>> {
        cx.say(&format!("copying {path} from {}", self.peer));
        let hash = files::hashes(cx.cluster, &self.peer, &[path]).await?.remove(path).unwrap_or_default();
        cx.cluster.fleet.host(&self.peer)?.download(path, &hash).await
    }
}
