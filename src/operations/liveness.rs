//! Checks that a host which is taken for dead shows no sign of life.

use futures::future::try_join_all;
use k8s_openapi::api::coordination::v1::Lease;

use super::context::{Reader, require};
use crate::cluster::peers;
use crate::formats::leases::{self, LEASE_SLACK, NODE_LEASES};
use crate::formats::objects::escape;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;

/// Watches the Lease until it is renewed, or until a renewal is overdue.
pub async fn lease_renews(cx: &Reader<'_>, node: Option<&str>) -> Result<bool> {
    let Some(node) = node else { return Ok(false) };
    let path = format!("{NODE_LEASES}/{}", escape(node));
    let Some(first) = cx.cluster.get::<Lease>(&path).await? else { return Ok(false) };
    let timeout = leases::renewal_interval(&first) + LEASE_SLACK;
    let started = std::time::Instant::now();
    cx.wait(120, async || {
        if cx.cluster.get::<Lease>(&path).await?.is_some_and(|lease| lease.spec != first.spec) {
            return Ok(true);
        }
        let now = cx.cluster.clock().await?;
        let silence = leases::renewed_at(&first).map_or(0.0, |at| now - at).max(started.elapsed().as_secs_f64());
        require(silence > timeout, || {
            format!("checking whether {node} renews its Lease, which is due every {:.0} s", timeout - LEASE_SLACK)
        })
        .map(|()| false)
    })
    .await
}

/// Each of `hosts` is a name in the inventory, or else an address.
pub async fn require_off(cx: &Reader<'_>, hosts: &[String], peers: &[HostName]) -> Result<()> {
    let ask = async |host: &String| {
        let addresses = if cx.cluster.fleet.inventory.hosts.contains_key(host) {
            cx.cluster.identity(&HostName::new(host)).await?.addresses
        } else {
            [host.clone()].into()
        };
        let reached = peers::reached_by(cx.cluster, peers, &addresses).await?;
        Ok::<_, Fault>(reached.first().map(|(peer, at)| {
            Fault::new(format!("{host} is listed in `fenced`, but {peer} reaches {at}"))
                .hint("if it is back, the cluster may need no restore: check `runbook status`")
        }))
    };
    Fault::all(try_join_all(hosts.iter().map(ask)).await?.into_iter().flatten())
}
