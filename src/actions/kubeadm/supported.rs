//! `kubeadm.supported`

use futures::future::join_all;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::Query;
use crate::actions::context::Reader;
use crate::cluster::release;
use crate::model::fault::{Fault, Result};
use crate::model::work::Output;

/// Requires that no reachable host runs a release or a layout that the built-in runbooks do not know. It needs no API.
#[derive(Deserialize, JsonSchema)]
pub struct Supported {}

impl Query for Supported {
    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        let hosts = cx.cluster.control_hosts();
        let all = join_all(hosts.iter().map(|host| cx.cluster.facts(host))).await;
        let reachable =
            hosts.iter().zip(&all).filter_map(|(host, facts)| Some((host.as_str(), &**facts.as_ref().ok()?)));
        Fault::all(release::unsupported(&reachable.collect::<Vec<_>>()))?;
        Ok(Output::new("no reachable host is of an unknown release or layout"))
    }
}
