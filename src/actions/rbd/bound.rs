//! `rbd.bound`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Query, Scope};
use crate::cluster::collect::storage;
use crate::decide::rbd;
use crate::decide::storage::is_bound;
use crate::model::fault::{Fault, Result};
use crate::model::text;
use crate::operations::context::Reader;
use crate::operations::output::Output;

/// Requires that PVCs exist and are Bound. With a `timeout` it waits, and quotes the provisioner.
#[derive(Deserialize, JsonSchema)]
pub struct Bound {
    /// Each as `namespace/name`; by default, all that wait for the rbd provisioner.
    claims: Option<Vec<String>>,
}

impl Bound {
    async fn look(&self, cx: &Reader<'_>) -> Result<Output> {
        let storage = storage::read(cx.cluster).await?;
        let wanted = self.claims.clone().unwrap_or_else(|| rbd::pending(&storage).into_keys().collect());
        let find = |name: &str| name.split_once('/').and_then(|(namespace, name)| storage.claim(namespace, name));
        let late: Vec<&String> = wanted.iter().filter(|name| !find(name).is_some_and(is_bound)).collect();
        let Some(first) = late.iter().min_by_key(|name| find(name).is_none()) else {
            return Ok(Output::new(if wanted.is_empty() {
                "no PVC is Pending".to_owned()
            } else {
                format!("Bound: {}", text::list(&wanted))
            }));
        };
        let progress = format!("{} of {} are Bound", wanted.len() - late.len(), wanted.len());
        Err(match find(first) {
            Some(claim) => {
                let failures = storage::provisioning_failures(cx.cluster).await?;
                let said = rbd::failure(&failures, claim).map(|said| format!("; its last event: {said}"));
                Fault::new(format!("{progress}, and {first} is not{}", said.unwrap_or_default()))
            }
            None => Fault::new(format!("{progress}, and {first} does not exist yet")).hint(
                "a StatefulSet creates this PVC once its previous pod is Ready, \
                 and that pod's node needs the rbd binary too",
            ),
        })
    }
}

impl Query for Bound {
    const NAME: &str = "rbd.bound";
    const SCOPE: Scope = Scope::Cluster;
    const IS_INTERNAL: bool = true;
    type Outputs = ();

    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        cx.wait(0, async || self.look(cx).await).await
    }
}
