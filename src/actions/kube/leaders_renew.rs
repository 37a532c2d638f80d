//! `kube.leaders_renew`

use futures::future::try_join_all;
use k8s_openapi::api::coordination::v1::Lease;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Query, Scope};
use crate::formats::leases::{self, ELECTED, SYSTEM_LEASES};
use crate::model::fault::Result;
use crate::operations::context::{Reader, require};
use crate::operations::output::Output;
use crate::operations::running;

/// Waits until the controller-manager and the scheduler each renew their leader Lease.
#[derive(Deserialize, JsonSchema)]
pub struct LeadersRenew {}

impl Query for LeadersRenew {
    const NAME: &str = "kube.leaders_renew";
    const SCOPE: Scope = Scope::Cluster;
    type Outputs = ();

    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        let renews = async |name: &&str| {
            running::await_changed(cx, name, None).await?;
            let path = format!("{SYSTEM_LEASES}/{name}");
            let spec = async || Ok(cx.cluster.get::<Lease>(&path).await?.and_then(|lease| lease.spec));
            let first = cx.wait(120, spec).await?;
            cx.wait(120, async || {
                let now = spec().await?;
                require(now != first, || format!("no {name} has renewed the leader Lease"))?;
                Ok(format!("the {name} leader is on {}", now.as_ref().map(leases::holder).unwrap_or_default()))
            })
            .await
        };
        Ok(Output::new(try_join_all(ELECTED.iter().map(renews)).await?.join(", ")))
    }
}
