//! `pod.why_pending`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Named;
use crate::actions::{Query, Scope};
use crate::cluster::collect::scheduling;
use crate::decide::scheduling::node_of;
use crate::formats::objects::qualified_name;
use crate::model::fault::Result;
use crate::operations::context::Reader;
use crate::operations::output::Output;

/// Shows why a pod does not fit each node.
#[derive(Deserialize, JsonSchema)]
pub struct WhyPending {
    #[serde(flatten)]
    named: Named,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// The nodes that pass every check that runbook makes.
    fits: Vec<String>,
}

impl Query for WhyPending {
    const NAME: &str = "pod.why_pending";
    const SCOPE: Scope = Scope::Cluster;
    type Outputs = Outputs;

    async fn read(&self, cx: &Reader<'_>) -> Result<Output<Outputs>> {
        let (pod, scheduling) = futures::try_join!(self.named.get(cx.cluster), scheduling::read(cx.cluster))?;
        if let Some(node) = node_of(&pod) {
            return Ok(Output::new(format!("{} is scheduled on {node}", qualified_name(&pod.metadata)))
                .with(Outputs { fits: vec![node.to_owned()] }));
        }
        let fit = scheduling.fit(&pod);
        Ok(Output::new(format!("{} is not scheduled\n{}", qualified_name(&pod.metadata), fit.table(usize::MAX)))
            .with(Outputs { fits: fit.open_nodes().into_iter().map(str::to_owned).collect() }))
    }
}
