//! The CNI files that no DaemonSet will give a new node.

use std::path::Path;

use super::host_setup::NodeSetup;
use super::plan::{Comparison, SetupPlan};
use crate::layout::paths::{CNI_CONFIG_DIR, CNI_PLUGIN_DIR};

/// The CNI project's own plugins. Networks such as flannel count on them, and install only their own.
const REFERENCE_PLUGINS: &str = "bandwidth bridge dhcp dummy firewall host-device host-local ipvlan loopback macvlan \
                                 portmap ptp sbr static tap tuning vlan vrf";

fn files_of<'a>(setup: &'a NodeSetup, endings: &[&str]) -> Vec<&'a String> {
    let is_wanted = |path: &&String| path.starts_with(CNI_CONFIG_DIR) && endings.iter().any(|end| path.ends_with(end));
    setup.files.keys().filter(is_wanted).collect()
}

fn configurations(setup: &NodeSetup) -> Vec<&String> {
    files_of(setup, &[".conf", ".conflist", ".json"])
}

pub fn add(plan: &mut SetupPlan, seen: &Comparison<'_>) {
    // Monitoring agents mount `/` and `/etc`, and write nothing there.
    let is_filled = |directory: &str| {
        let mounts = seen.daemon_set_mounts.iter().filter(|mount| mount.contains("/cni"));
        mounts.into_iter().any(|mount| Path::new(directory).starts_with(mount))
    };
    for name in seen.peer.cni_plugins.difference(&seen.host.cni_plugins) {
        if REFERENCE_PLUGINS.split(' ').any(|known| known == name) || !is_filled(CNI_PLUGIN_DIR) {
            plan.copy_binary(seen, &format!("{CNI_PLUGIN_DIR}/{name}"), "755");
        }
    }
    for path in files_of(seen.peer, &[".template"]) {
        let text = seen.peer.text(path).unwrap_or_default();
        let quoted = |name: &str| format!("\"{name}\"");
        let peer_flags = seen.peer.kubelet_flags();
        let peer_node = peer_flags.get("hostname-override").unwrap_or(seen.peer_name);
        plan.write(seen, path, &seen.peer.files[path].mode, text.replace(&quoted(peer_node), &quoted(seen.new.name)));
    }
    // A configuration that was written by hand holds the node's own pod subnet, which only the operator can choose.
    if let Some(path) = configurations(seen.peer).first()
        && configurations(seen.host).is_empty()
        && !is_filled(CNI_CONFIG_DIR)
    {
        let host = seen.new.host;
        let peer = seen.peer_name;
        let fix = format!(
            "copy it with `ssh {peer} sudo cat {path} | ssh {host} sudo install -D /dev/stdin {path}`, \
             and give the copy a pod subnet of its own"
        );
        plan.differs(seen, format!("{path} is missing, and no DaemonSet creates it"), fix);
    }
}
