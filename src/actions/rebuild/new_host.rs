//! Compares a blank host with the node in a backup.

use std::sync::Arc;

use crate::cluster::collect::{dns, files, node_setup, preflight};
use crate::decide::node::customizations::SharedFiles;
use crate::decide::node::join_checks::Requirements;
use crate::decide::node::roles::NodeRoles;
use crate::decide::node::setup::host_setup::Content;
use crate::decide::node::setup::hosts_file::HOSTS_FILE;
use crate::decide::node::setup::kubelet_flags::NewNode;
use crate::decide::node::setup::plan::{Comparison, Item, SetupPlan};
use crate::decide::rebuild::template::Template;
use crate::formats::address::Address;
use crate::formats::flags::Flags;
use crate::formats::manifest;
use crate::formats::version::{self, Version};
use crate::layout::facts::host::HostFacts;
use crate::layout::paths::{CNI_CONFIG_DIR, CNI_PLUGIN_DIR};
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::model::{Value, text};
use crate::operations::context::Reader;
use crate::operations::join::joining_node::JoiningNode;
use crate::operations::join::preparation::{self, Preparation};
use crate::shell::one_liner;

/// More would add only time.
const WORKERS_ASKED: usize = 3;

/// Its name and its address.
pub async fn identify(cx: &Reader<'_>, template: &Template, host: &HostName) -> Result<JoiningNode> {
    let shared = SharedFiles {
        hashes: template.node.shared_files.iter().map(|path| (path.clone(), String::new())).collect(),
        ..SharedFiles::default()
    };
    let preflight = preflight::read_beside(cx.cluster, host, &template.facts, &shared).await?;
    Ok(JoiningNode::new(
        cx,
        host,
        &*cx.cluster.facts(host).await?,
        preflight,
        (template.node.host.clone(), template.facts.clone()),
    ))
}

/// What the host gets of the saved node's kubelet, CNI and kernel settings. Programs come from a worker.
pub async fn preparation(
    cx: &Reader<'_>,
    template: &Template,
    (host, joining): (&HostName, &JoiningNode),
    endpoint: &Address,
    workers: &[HostName],
) -> Result<Preparation> {
    let saved = &template.node;
    let (facts, own) =
        futures::try_join!(cx.cluster.facts(host), node_setup::read(cx.cluster, host, Some(&saved.setup)))?;
    let addresses = preparation::addresses(cx, host, joining, &saved.setup.kubelet_flags()).await?;
    let resolves = !dns::resolve(&*cx.cluster.fleet.host(host)?, &endpoint.host).await?.is_empty();
    // The saved hosts file may give the endpoint's name a dead address, so a worker's answer takes its place.
    let mut peer = saved.setup.clone();
    if let Some((worker, file)) = workers.first().filter(|_| !resolves).zip(peer.files.get_mut(HOSTS_FILE)) {
        let addresses = dns::resolve(&*cx.cluster.fleet.host(worker)?, &endpoint.host).await?;
        file.content =
            Content::Text(addresses.iter().map(|address| format!("{address} {}\n", endpoint.host)).collect());
    }
    let all_peers: Vec<Flags> = saved.kubelet_commands.iter().map(|command| Flags::of_command(command)).collect();
    let usual_mounts = [CNI_CONFIG_DIR, CNI_PLUGIN_DIR].map(str::to_owned);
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
        peer_name: &saved.host,
        peer: &peer,
        all_peers: &all_peers,
        shared_config: &Value::Null,
        daemon_set_mounts: saved.daemon_set_mounts.as_deref().unwrap_or(&usual_mounts),
        unresolved_endpoint: (!resolves).then_some(&endpoint.host),
        can_patch_kubelet: false,
        is_control_plane: true,
    });
    if joining.name.as_str() != facts.hostname {
        plan.kubelet_args.insert("hostname-override".to_owned(), joining.name.to_string());
    }
    if cx.cluster.fleet.inventory.vars(host)?.contains_key("ip") {
        plan.kubelet_args.entry("node-ip".to_owned()).or_insert_with(|| joining.address.clone());
    }
    for socket in &saved.sockets {
        let path = manifest::host_path(&template.api.manifest, socket).unwrap_or(socket.clone());
        if cx.cluster.fleet.host(host)?.inspect(one_liner!(r#"[ -S "$SOCKET" ]"#, SOCKET = path)).await?.rc != 0 {
            let problem = format!("{host} has no socket {path}, which the control plane needs");
            plan.differences.push(Fault::new(problem).hint("start its program there, such as the KMS plugin"));
        }
    }
    let source = find_programs(cx, &mut plan, (host, &facts), workers).await?;
    Ok(Preparation { peer: source.unwrap_or(saved.host.clone()), plan, brings_unit: saved.setup.has_admins_unit() })
}

/// Gives the worker that has most of the programs to copy. The others become differences.
async fn find_programs(
    cx: &Reader<'_>,
    plan: &mut SetupPlan,
    (host, facts): (&HostName, &Arc<HostFacts>),
    workers: &[HostName],
) -> Result<Option<HostName>> {
    let copied = |item: &Item| if let Item::Copy { path, .. } = item { Some(path.clone()) } else { None };
    let paths: Vec<String> = plan.items.iter().filter_map(copied).collect();
    let mut best = (None, Vec::new());
    for worker in workers.iter().take(WORKERS_ASKED) {
        if best.1.len() < paths.len() && cx.cluster.facts(worker).await?.architecture == facts.architecture {
            let found = files::hashes(cx.cluster, worker, &Vec::from_iter(paths.iter().map(String::as_str))).await?;
            if found.len() > best.1.len() {
                best = (Some(worker.clone()), found.into_keys().collect());
            }
        }
    }
    let missing: Vec<&String> = paths.iter().filter(|path| !best.1.contains(path)).collect();
    plan.items.retain(|item| copied(item).is_none_or(|path| !missing.contains(&&path)));
    plan.differences.extend((!missing.is_empty()).then(|| {
        Fault::new(format!("{host} lacks {}, and no worker has them", text::list_some(&missing, 5)))
            .hint("install them there")
    }));
    Ok(best.0)
}

/// Why the host cannot be made a control-plane node. `clock_offset` is that of a host of the cluster.
pub async fn faults(
    cx: &Reader<'_>,
    template: &Template,
    (host, joining): (&HostName, &JoiningNode),
    preparation: &Preparation,
    (database_bytes, clock_offset): (i64, f64),
) -> Result<Vec<Fault>> {
    let facts = cx.cluster.facts(host).await?;
    let mut preflight = joining.preflight.clone();
    preflight.clock_skew = facts.clock_offset - clock_offset;
    let version =
        Version::find_minor(version::tag(&template.api.image)).or(preflight.kubelet).unwrap_or(Version::minor(1, 0));
    let needs = Requirements {
        roles: NodeRoles::BOTH,
        is_unprovisioned: false,
        gets_kubelet_unit: preparation.brings_unit,
        version,
        api_port: joining.api_port,
        allows_swap: preparation.plan.allows_swap,
        database_bytes,
    };
    let mut faults = preflight.faults(host, &needs);
    let mut refuse = |problem: String, hint: &str| faults.push(Fault::new(format!("{host} {problem}")).hint(hint));
    if let Some(socket) = template.facts.layout.runtime.socket()
        && preflight.runtimes.first().is_some_and(|own| !socket.ends_with(own.as_str()))
    {
        refuse(format!("has no runtime at {socket}, which the saved kubelet uses"), "install and start that runtime");
    }
    let machine = cx.cluster.fleet.host(host)?;

    if let Some(saved) = &template.node.etcd_service {
        if machine.inspect(one_liner!("has_command openssl")).await?.rc != 0 {
            refuse("has no openssl, which issues etcd's certificates".to_owned(), "install it");
        }
        if saved.service.wrapper.is_none() && facts.architecture != template.facts.architecture {
            refuse(
                format!("cannot run the backup's etcd, which is built for {}", template.facts.architecture),
                "use a host with that processor",
            );
        }
    }
    Ok(faults)
}
