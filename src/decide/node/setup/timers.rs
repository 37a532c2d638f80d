//! The peer's timers. Without the one that renews them, the new node's certificates alone would expire.

use super::plan::{Comparison, Item, SetupPlan};

pub fn add(plan: &mut SetupPlan, seen: &Comparison<'_>) {
    for (name, paths) in &seen.peer.timers {
        let text: String = paths.iter().filter_map(|path| seen.peer.text(path)).collect();
        let is_enabled = seen.host.timers.contains_key(name);
        if text.contains("certs renew") {
            for binary in seen.peer.binaries.iter().filter(|path| text.contains(path.as_str())) {
                plan.provide_binary(seen, binary);
            }
            for path in paths {
                plan.bring(seen, path);
            }
            if !is_enabled {
                plan.items.push(Item::EnableTimer(name.clone()));
            }
        } else if !is_enabled && (text.contains("etcd") || text.contains("kube")) {
            // What it does, and whether it may run on one more host, is not known here.
            let host = seen.new.host;
            let peer = seen.peer_name;
            plan.follow_ups.push(format!("Install {name} on {host} if needed: {peer} has that timer"));
        }
    }
}
