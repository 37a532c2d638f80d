//! `pod.why_pending`

use schemars::JsonSchema;
use serde::Deserialize;

use super::Named;
use crate::actions::Query;
use crate::cluster::collect::scheduling;
use crate::decide::scheduling::node_of;
use crate::formats::objects::qualified_name;
use crate::model::fault::Result;
use crate::model::work::Output;
use crate::operations::context::Reader;

/// Tells why each node is refused to a pod. Gives `fits`: the nodes on which nothing that is modelled stands in its way.
#[derive(Deserialize, JsonSchema)]
pub struct WhyPending {
    #[serde(flatten)]
    named: Named,
}

impl Query for WhyPending {
    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        let (pod, scheduling) = futures::try_join!(self.named.get(cx.cluster), scheduling::read(cx.cluster))?;
        if let Some(node) = node_of(&pod) {
            return Ok(
                Output::new(format!("{} has the node {node}", qualified_name(&pod.metadata))).with("fits", [node])
            );
        }
        let fit = scheduling.fit(&pod);
        Ok(Output::new(format!("{} has no node\n{}", qualified_name(&pod.metadata), fit.table(usize::MAX)))
            .with("fits", fit.open_nodes()))
    }
}
