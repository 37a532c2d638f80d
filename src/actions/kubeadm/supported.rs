//! `kubeadm.supported`

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Query, Scope};
use crate::cluster::collect::installations;
use crate::decide::supported;
use crate::model::fault::{Fault, Result};
use crate::operations::context::Reader;
use crate::operations::output::Output;

/// Requires that each reachable control-plane node, and each host in a parameter, is blank or has a supported kubeadm
/// or Kubespray layout and version. It needs no API.
#[derive(Deserialize, JsonSchema)]
pub struct Supported {}

impl Query for Supported {
    const NAME: &str = "kubeadm.supported";
    const SCOPE: Scope = Scope::Cluster;
    type Outputs = ();

    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        let (installations, reachable) = futures::join!(
            installations::read(cx.cluster, cx.cluster.control_hosts(), Duration::MAX),
            cx.cluster.reachable(cx.cluster.control_hosts())
        );
        let hosts: Vec<_> = reachable.iter().map(|(host, facts)| (host, &**facts)).collect();
        Fault::all(supported::unsupported(&hosts).into_iter().chain(installations.require_only_kubeadm().err()))?;
        Ok(Output::new("no reachable host has an unsupported version or layout"))
    }
}
