//! `upgrade.path`

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::running::running;
use crate::actions::{Query, Scope};
use crate::decide::node::identity::MatchesHost;
use crate::formats::nodes;
use crate::formats::version::Version;
use crate::model::fault::{Fault, Result};
use crate::model::text;
use crate::operations::context::Reader;
use crate::operations::output::Output;

/// Requires that only kubeadm manages the cluster, that every node is Ready and in the inventory, and that the version
/// skew policy allows this version.
#[derive(Deserialize, JsonSchema)]
pub struct Path {
    /// The version, such as 1.34.3.
    version: String,
}

impl Query for Path {
    const NAME: &str = "upgrade.path";
    const SCOPE: Scope = Scope::Cluster;
    const IS_INTERNAL: bool = true;
    type Outputs = ();

    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        let target = Version::parse(&self.version)?;
        let (running, nodes) = running(cx).await?;
        let mut faults = running.objections(target);
        let identities = cx.cluster.identities(&cx.cluster.hosts()).await?;
        let mut by_problem = BTreeMap::<&str, Vec<&str>>::new();
        for node in &nodes {
            let problem = match identities.iter().find(|identity| identity.is(node)) {
                None => "is not in the inventory",
                Some(identity) if cx.cluster.facts(&identity.host).await.is_err() => "does not answer",
                Some(_) if nodes::is_ready(node) != Some(true) => "is not Ready",
                Some(_) => continue,
            };
            by_problem.entry(problem).or_default().push(node.name());
        }
        for (problem, names) in by_problem {
            let subject = if names.len() == 1 { "the node" } else { "each of the nodes" };
            let fault = Fault::new(format!("{subject} {} {problem}", text::list(&names)));
            faults.push(fault.hint("fix that, or remove the node with remove-node"));
        }
        Fault::all(faults)?;
        let oldest = running.api_servers.values().min().map(Version::to_string).unwrap_or_default();
        Ok(Output::new(format!("{oldest} can be upgraded to {target}, on {}", text::count(nodes.len(), "node"))))
    }
}
