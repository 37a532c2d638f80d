//! `kube.writable`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Query, Scope};
use crate::cluster::collect::admission;
use crate::decide::health::admission::Object;
use crate::model::fault::{Fault, Result};
use crate::operations::context::Reader;
use crate::operations::output::Output;

/// Requires that the API accepts dry-run writes, and names the admission webhook that is in the way. Nothing is stored.
#[derive(Deserialize, JsonSchema)]
pub struct Writable {
    /// Some of `config_map`, `secret` and `pod` in kube-system, a node's `lease`, and `node`; all by default.
    objects: Option<Vec<Object>>,
}

impl Query for Writable {
    const NAME: &str = "kube.writable";
    const SCOPE: Scope = Scope::Cluster;
    type Outputs = ();

    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        // Without an API server there is nothing to wait for.
        cx.cluster.api().await?;
        let objects = self.objects.as_deref().unwrap_or(&Object::OF_A_JOIN);
        // A write fails while etcd elects a leader.
        cx.wait(3, async || Fault::all(admission::read_for(cx.cluster, objects).await?.obstacle(objects))).await?;
        Ok(Output::new("the API accepts dry-run writes"))
    }
}
