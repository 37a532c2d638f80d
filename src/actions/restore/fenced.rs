//! `restore.fenced`

use futures::future::try_join_all;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::Query;
use crate::actions::context::Reader;
use crate::model::fault::{Fault, Result};
use crate::model::text;
use crate::model::work::Output;

/// Requires that hosts which are declared off still do not answer their peers.
#[derive(Deserialize, JsonSchema)]
pub struct Fenced {
    /// The hosts that are declared off.
    hosts: Vec<String>,
    /// The hosts to ask.
    peers: Vec<String>,
}

impl Query for Fenced {
    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        require_off(cx, &self.hosts, &self.peers).await?;
        Ok(Output::new(match self.hosts.is_empty() {
            true => "no host is declared off".to_owned(),
            false => format!("no peer reaches {}", text::list(&self.hosts)),
        }))
    }
}

pub async fn require_off(cx: &Reader<'_>, hosts: &[String], peers: &[String]) -> Result<()> {
    let ask = async |host: &String| {
        let reached = cx.cluster.reached_by(peers, &cx.cluster.identity(host).await?.addresses).await?;
        Ok::<_, Fault>(reached.first().map(|(peer, at)| {
            Fault::new(format!("{host} is declared off, but {peer} reaches {at}"))
                .hint("if it is back, the cluster may need no restore: look with `runbook status`")
        }))
    };
    Fault::all(try_join_all(hosts.iter().map(ask)).await?.into_iter().flatten())
}
