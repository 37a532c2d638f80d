//! `control_plane.health`

use std::time::Duration;

use futures::future::try_join_all;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Query, Scope};
use crate::cluster::collect::host_health;
use crate::decide::ca;
use crate::decide::health::host::{ComponentState, HostHealth};
use crate::decide::health::shared::{self, Difference};
use crate::formats::leases::ELECTED;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::model::text;
use crate::operations::context::Reader;
use crate::operations::output::Output;

/// Requires that the reachable control-plane nodes share their keys, address ranges and other CAs, and that a
/// controller-manager and a scheduler run on one of them. A node without the cluster's own CA is left out.
#[derive(Deserialize, JsonSchema)]
pub struct Health {
    /// Hosts that this run removes, and that may differ.
    #[serde(default)]
    without: Vec<HostName>,
}

impl Query for Health {
    const NAME: &str = "control_plane.health";
    const SCOPE: Scope = Scope::Cluster;
    type Outputs = ();

    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        // An API server of another etcd, as after a restore, is no part of this control plane.
        let hosts = cx.cluster.membership().await?.api_hosts;
        let read_one = async |host: &HostName| {
            let read = host_health::read(cx.cluster, host, None);
            if !self.without.contains(host) {
                return read.await;
            }
            // A host may be leaving because it hardly works.
            Ok(tokio::time::timeout(Duration::from_secs(8), read).await.ok().and_then(Result::ok).unwrap_or_default())
        };
        let read = async || try_join_all(hosts.iter().map(read_one)).await;
        let all = read().await?;
        // No runbook copies from a node with another cluster's CA, and each lists it to be fixed.
        let ca = cx.cluster.trusted_ca(&hosts).await.unwrap_or_default();
        let counts =
            |(host, health): &(&HostName, &HostHealth)| !self.without.contains(host) && ca::holds(&health.facts, &ca);
        let staying: Vec<_> = hosts.iter().zip(&all).filter(counts).collect();
        Fault::all(shared::differences(&staying).iter().map(Difference::fault))?;
        if !hosts.is_empty() && require_elected(&all).is_err() {
            // A leader exits when it loses the API, and kubelet starts it again after a pause.
            cx.wait(20, async || require_elected(&read().await?)).await?;
        }
        Ok(Output::new(format!("the control plane is consistent on {}", text::list(&hosts))))
    }
}

/// A component that depends on the API endpoint may be down because of it, which replacing a node can fix.
fn require_elected(hosts: &[HostHealth]) -> Result<()> {
    let may_run = |pod: &'static str| {
        hosts.iter().any(|health| health.component(pod) == ComponentState::Running || health.uses_remote_api(pod))
    };
    Fault::all(ELECTED.into_iter().filter(|pod| !may_run(pod)).map(|pod| {
        Fault::new(format!("{pod} is not running on any control-plane node")).hint("`runbook diagnose` says why")
    }))
}
