//! `rbd.claims`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::{Query, Scope};
use crate::cluster::collect::storage;
use crate::decide::rbd;
use crate::model::fault::Result;
use crate::model::text;
use crate::operations::context::{Reader, require};
use crate::operations::output::Output;

/// Lists the PVCs that wait for the rbd provisioner, and those their StatefulSets will create.
#[derive(Deserialize, JsonSchema)]
pub struct Claims {
    /// Pass even if a working provisioner would delete the images of Released PVs.
    #[serde(default)]
    delete_released: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// Each as `namespace/name`.
    claims: Vec<String>,
}

impl Query for Claims {
    const NAME: &str = "rbd.claims";
    const SCOPE: Scope = Scope::Cluster;
    const IS_INTERNAL: bool = true;
    type Outputs = Outputs;

    async fn read(&self, cx: &Reader<'_>) -> Result<Output<Outputs>> {
        let (storage, sets) =
            futures::try_join!(storage::read(cx.cluster), cx.cluster.list("/apis/apps/v1/statefulsets"))?;
        let claims = Vec::from_iter(rbd::awaited(&storage, &sets));
        let to_be_deleted = rbd::to_be_deleted(&storage);
        let mut summary = if claims.is_empty() { "no PVC is Pending".to_owned() } else { text::list(&claims) };
        if !to_be_deleted.is_empty() {
            let loss = format!(
                "once it has rbd, the provisioner will DELETE the images of these Released PVs, as their reclaim \
                 policy says: {}",
                text::list(&to_be_deleted)
            );
            require(self.delete_released, || loss.clone()).map_err(|fault| {
                fault.hint(
                    "set the reclaim policy of the PVs that you need to `Retain`; \
                     if the rest may be deleted, add -e delete_released=true",
                )
            })?;
            summary += &format!("\n{loss}");
        }
        Ok(Output::new(summary).with(Outputs { claims }))
    }
}
