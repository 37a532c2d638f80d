//! `rbd.claims`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::Query;
use crate::cluster::collect::storage;
use crate::decide::rbd;
use crate::model::fault::Result;
use crate::model::text;
use crate::model::work::Output;
use crate::operations::context::{Reader, require};

/// Lists the claims that wait for the rbd provisioner, with those that their StatefulSets will make later. Gives `claims`.
#[derive(Deserialize, JsonSchema)]
pub struct Claims {
    /// Do not fail where a working provisioner would delete the images of released volumes.
    #[serde(default)]
    delete_released: bool,
}

impl Query for Claims {
    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        let (storage, sets) =
            futures::try_join!(storage::read(cx.cluster), cx.cluster.list("/apis/apps/v1/statefulsets"))?;
        let (claims, to_be_deleted) = (Vec::from_iter(rbd::awaited(&storage, &sets)), rbd::to_be_deleted(&storage));
        let mut summary = if claims.is_empty() { "none is Pending".to_owned() } else { text::list(&claims) };
        if !to_be_deleted.is_empty() {
            let loss = format!(
                "with rbd at hand, it will DELETE the images of these released volumes, as their policy asks: {}",
                text::list(&to_be_deleted)
            );
            require(self.delete_released, || loss.clone()).map_err(|fault| {
                fault.hint("set those that you need to `Retain`; if the rest may go, add -e delete_released=true")
            })?;
            summary += &format!("\n{loss}");
        }
        Ok(Output::new(summary).with("claims", claims))
    }
}
