//! `etcd.order`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Query, Scope};
use crate::decide::node::replacement_order::ReplacementOrder;
use crate::model::fault::Result;
use crate::model::name::HostName;
use crate::operations::context::Reader;
use crate::operations::output::Output;

/// Decides whether new members join before or after the old ones leave.
#[derive(Deserialize, JsonSchema)]
pub struct Order {
    /// The hosts that leave.
    replacing: Vec<HostName>,
    /// Their replacements, in order.
    by: Vec<HostName>,
}

impl Query for Order {
    const NAME: &str = "etcd.order";
    const SCOPE: Scope = Scope::Cluster;
    const IS_INTERNAL: bool = true;
    type Outputs = ReplacementOrder;

    async fn read(&self, cx: &Reader<'_>) -> Result<Output<ReplacementOrder>> {
        let order = ReplacementOrder::decide(&cx.cluster.membership().await?, &self.replacing, &self.by)?;
        let summary = if order.grows_first {
            "add the new members first, then remove the old ones"
        } else {
            "remove the old members first, then add the new ones"
        };
        Ok(Output::new(summary).with(order))
    }
}
