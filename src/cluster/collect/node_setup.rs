//! Reads what makes a host a node beyond its join.

use crate::cluster::Cluster;
use crate::decide::node::setup::host_setup::NodeSetup;
use crate::decide::node::setup::hosts_file::HOSTS_FILE;
use crate::decide::node::setup::{kernel, kubelet, kubelet_flags};
use crate::formats::flags::Flags;
use crate::model::fault::Result;
use crate::model::name::HostName;
use crate::shell::script;

/// With `peer`, it also looks for all that this has.
pub async fn read(cluster: &Cluster, host: &HostName, peer: Option<&NodeSetup>) -> Result<NodeSetup> {
    let facts = cluster.facts(host).await?;
    let mut paths = kubelet_flags::named_paths(&Flags::of_command(&facts.kubelet_command));
    let mut sysctls: Vec<&str> = kernel::REQUIRED_SYSCTLS.to_vec();
    let mut modules = Vec::new();
    if let Some(peer) = peer {
        paths = peer.files.keys().cloned().chain(kubelet::own_files(peer)).collect();
        paths.extend([kernel::SYSCTL_FILE, kernel::MODULES_FILE].map(str::to_owned));
        sysctls.extend(peer.saved_sysctls.keys().map(String::as_str));
        modules.extend(peer.saved_modules.iter().map(String::as_str));
    }
    paths.push(HOSTS_FILE.to_owned());
    let script = script!(
        "scripts/node-setup.sh",
        PATHS = paths.join("\n"),
        SYSCTLS = sysctls.join("\n"),
        MODULES = modules.join("\n")
    );
    let sections = cluster.fleet.host(host)?.sections(script).await?;
    Ok(NodeSetup {
        architecture: facts.architecture.clone(),
        kubelet_command: facts.kubelet_command.clone(),
        ..NodeSetup::parse(&sections)
    })
}
