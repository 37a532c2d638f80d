//! `kubeadm.supported`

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
        let reachable = cx.cluster.reachable(cx.cluster.control_hosts()).await;
        let hosts: Vec<_> = reachable.iter().map(|(host, facts)| (host.as_str(), &**facts)).collect();
        Fault::all(release::unsupported(&hosts))?;
        Ok(Output::new("no reachable host is of an unknown release or layout"))
    }
}
