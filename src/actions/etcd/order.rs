//! `etcd.order`

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::Query;
use crate::model::fault::{Fault, Result};
use crate::model::work::Output;
use crate::operations::context::Reader;

/// Decides whether successors join before or after the old members leave. Gives `grows_first`; `leaving`, with those that are
/// down first; `staying`, the number of the other voters; and `predecessors`, by successor.
#[derive(Deserialize, JsonSchema)]
pub struct Order {
    /// The hosts that leave.
    replacing: Vec<String>,
    /// Their successors, in the same order.
    by: Vec<String>,
}

impl Query for Order {
    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        let predecessors: IndexMap<&String, &String> = self.by.iter().zip(&self.replacing).collect();
        Fault::all(predecessors.iter().filter(|(new, old)| new != old && self.replacing.contains(new)).map(
            |(new, old)| {
                Fault::new(format!("{new} is among the old hosts, and would take the place of {old}"))
                    .hint("give a host that was rebuilt the same position in both lists")
            },
        ))?;
        let membership = cx.cluster.membership().await?;
        let (grows_first, healthy) = (membership.grows_first(&self.replacing), membership.healthy_hosts());
        let mut leaving = self.replacing.clone();
        leaving.sort_by_key(|host| healthy.contains(host));
        let staying = membership.members.iter().filter(|entry| !entry.is_among(&leaving)).count();
        let summary = if grows_first { "add first, and remove last" } else { "remove first, then add" };
        Ok(Output::new(summary)
            .with("grows_first", grows_first)
            .with("leaving", leaving)
            .with("staying", staying)
            .with("predecessors", predecessors))
    }
}
