//! `ca.distributed`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::{Query, Scope};
use crate::model::fault::Result;
use crate::operations::context::Reader;
use crate::operations::output::Output;

/// Waits until the ConfigMap kube-root-ca.crt, which pods mount, has a CA in every namespace.
#[derive(Deserialize, JsonSchema)]
pub struct Distributed {
    /// The hash of the CA's public key.
    ca: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// The time by the cluster's clock, in seconds since 1970.
    since: i64,
}

impl Query for Distributed {
    const NAME: &str = "ca.distributed";
    const SCOPE: Scope = Scope::Cluster;
    const IS_INTERNAL: bool = true;
    type Outputs = Outputs;

    async fn read(&self, cx: &Reader<'_>) -> Result<Output<Outputs>> {
        super::await_root_cas(cx, "lacks the new CA", |pins| pins.contains(&self.ca)).await?;
        let since = cx.cluster.clock().await? as i64;
        Ok(Output::new("each namespace has the new CA").with(Outputs { since }))
    }
}
