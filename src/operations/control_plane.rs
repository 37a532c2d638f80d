//! Scripts for a control-plane node.

use super::context::Reader;
use crate::layout::facts::etcd::EtcdFacts;
use crate::layout::paths;
use crate::model::fault::Result;
use crate::model::shell::flag;
use crate::transport::host::Command;

/// A script for the step's host that may call the functions for static pods, and `start_pods`.
pub async fn script(cx: &Reader<'_>, script: &str, variables: &[(&str, &str)]) -> Result<Command> {
    let facts = cx.cluster.facts(&cx.host()?.name).await?;
    let etcd = facts.etcd.as_ref();
    let peer_port = etcd.and_then(EtcdFacts::peer_port).map(|port| port.to_string()).unwrap_or_default();
    let of_etcd = [
        ("etcd_data", facts.etcd_dir()),
        ("etcd_peer_port", &peer_port),
        ("etcd_survives_kill", flag(etcd.is_some_and(EtcdFacts::survives_kill))),
    ];
    let script = [paths::FUNCTIONS, include_str!("../actions/control_plane/scripts/start.sh"), script].concat();
    Ok(cx.script(&script, &[&of_etcd, variables].concat()))
}
