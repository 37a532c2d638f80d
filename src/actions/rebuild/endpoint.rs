//! `rebuild.endpoint`

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Query, Scope};
use crate::formats::address::Address;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::operations::context::Reader;
use crate::operations::output::Output;
use crate::transport::tls::Dialer;

/// Waits up to 10 minutes for the endpoint to lead to an API server with the cluster's CA.
#[derive(Deserialize, JsonSchema)]
pub struct AwaitEndpoint {
    /// The API endpoint.
    endpoint: String,
    /// The host to connect from.
    from: HostName,
    /// The control-plane node whose API server runs.
    to: HostName,
}

impl Query for AwaitEndpoint {
    const NAME: &str = "rebuild.endpoint";
    const SCOPE: Scope = Scope::Cluster;
    const IS_INTERNAL: bool = true;
    type Outputs = ();

    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        let endpoint = Address::parse(&self.endpoint)?;
        let facts = cx.cluster.facts(&self.to).await?;
        let server = facts.api.as_ref().map_or(self.to.to_string(), |api| api.address.to_string());
        let dialer = Dialer::anonymous(
            cx.cluster.fleet.host(&self.from)?,
            (&endpoint.host, endpoint.port),
            &endpoint.host,
            &facts.ca,
        )?;
        cx.wait(600, async || match tokio::time::timeout(Duration::from_secs(3), dialer.dial()).await {
            Ok(Ok(_)) => Ok(Output::new(format!("{endpoint} leads to the new control plane"))),
            _ => Err(Fault::new(format!("{endpoint} does not lead from {} to {server} yet", self.from))
                .hint("point its load balancer or its DNS name at the new hosts, then resume")),
        })
        .await
    }
}
