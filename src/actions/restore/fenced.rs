//! `restore.fenced`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Query, Scope};
use crate::model::fault::Result;
use crate::model::name::HostName;
use crate::model::text;
use crate::operations::context::Reader;
use crate::operations::liveness::require_off;
use crate::operations::output::Output;

/// Requires that the fenced hosts are still unreachable from their peers.
#[derive(Deserialize, JsonSchema)]
pub struct Fenced {
    /// The fenced hosts, or their addresses.
    hosts: Vec<String>,
    /// The hosts to check from.
    peers: Vec<HostName>,
}

impl Query for Fenced {
    const NAME: &str = "restore.fenced";
    const SCOPE: Scope = Scope::Cluster;
    const IS_INTERNAL: bool = true;
    type Outputs = ();

    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        require_off(cx, &self.hosts, &self.peers).await?;
        Ok(Output::new(if self.hosts.is_empty() {
            "no host is listed in `fenced`".to_owned()
        } else {
            format!("no peer reaches {}", text::list(&self.hosts))
        }))
    }
}
