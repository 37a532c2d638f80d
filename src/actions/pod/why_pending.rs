//! `pod.why_pending`

use schemars::JsonSchema;
use serde::Deserialize;

use super::Named;
use crate::actions::Query;
use crate::actions::context::Reader;
use crate::cluster::nodes::qualified_name;
use crate::cluster::scheduling::node_of;
use crate::model::fault::Result;
use crate::model::work::Output;

/// Tells why each node is refused to a pod. Gives `fits`: the nodes on which nothing that is modelled stands in its way.
#[derive(Deserialize, JsonSchema)]
pub struct WhyPending {
    #[serde(flatten)]
    named: Named,
}

impl Query for WhyPending {
    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        let (pod, scene) = futures::try_join!(self.named.get(cx.cluster), cx.cluster.scene())?;
        if let Some(node) = node_of(&pod) {
            return Ok(
                Output::new(format!("{} has the node {node}", qualified_name(&pod.metadata))).with("fits", [node])
            );
        }
        let fit = scene.fit(&pod);
        Ok(Output::new(format!("{} has no node\n{}", qualified_name(&pod.metadata), fit.table(usize::MAX)))
            .with("fits", fit.open_nodes()))
    }
}
