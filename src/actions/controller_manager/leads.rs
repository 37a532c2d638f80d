//! `controller_manager.leads`

use k8s_openapi::api::coordination::v1::Lease;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Query, Scope};
use crate::cluster::collect::controller_manager;
use crate::decide::controller_manager::POD;
use crate::formats::leases::SYSTEM_LEASES;
use crate::model::fault::Result;
use crate::model::name::HostName;
use crate::operations::context::{Reader, require};
use crate::operations::output::Output;

/// Waits until a controller-manager renews the leader Lease. Only the leader does any work.
#[derive(Deserialize, JsonSchema)]
pub struct Leads {
    /// The host that it must run on; any by default.
    host: Option<HostName>,
}

impl Query for Leads {
    const NAME: &str = "controller_manager.leads";
    const SCOPE: Scope = Scope::Cluster;
    const IS_INTERNAL: bool = true;
    type Outputs = ();

    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        let instances = controller_manager::read_all(cx.cluster).await;
        if !instances.is_empty()
            && instances.values().all(|instance| instance.flag("leader-elect").as_deref() == Some("false"))
        {
            return Ok(Output::new("leader election is disabled"));
        }
        let wanted = match &self.host {
            Some(host) => Some(cx.cluster.facts(host).await?.hostname.clone()),
            None => None,
        };
        let spec =
            async || Ok(cx.cluster.get::<Lease>(&format!("{SYSTEM_LEASES}/{POD}")).await?.and_then(|lease| lease.spec));
        // The pod that has gone had the same hostname, and may still be the holder.
        let first = cx.wait(120, spec).await?;
        cx.wait(120, async || {
            let now = spec().await?;
            require(now != first, || "no controller-manager has renewed the leader Lease yet".to_owned())?;
            let holder = now.and_then(|spec| spec.holder_identity).unwrap_or_default();
            let hostname = holder.rsplit_once('_').map_or("", |(hostname, _)| hostname).to_lowercase();
            let leads = format!("the controller-manager on `{hostname}` is the leader");
            require(!hostname.is_empty() && wanted.as_ref().is_none_or(|wanted| *wanted == hostname), || {
                leads.clone()
            })?;
            Ok(Output::new(leads))
        })
        .await
    }
}
