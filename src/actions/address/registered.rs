//! `address.registered`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Query, Scope};
use crate::decide::node::identity::MatchesHost;
use crate::layout::paths::KUBELET_LOG;
use crate::model::fault::Result;
use crate::model::name::HostName;
use crate::operations::context::{Reader, require};
use crate::operations::output::Output;

/// Waits until a Node reports an address as its InternalIP.
#[derive(Deserialize, JsonSchema)]
pub struct Registered {
    /// The node's host.
    host: HostName,
    /// The IP address.
    address: String,
}

impl Query for Registered {
    const NAME: &str = "address.registered";
    const SCOPE: Scope = Scope::Cluster;
    const IS_INTERNAL: bool = true;
    type Outputs = ();

    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        let Self { host, address } = self;
        cx.wait(120, async || {
            let reported = cx.cluster.existing_node(host).await?.addresses();
            require(reported.contains(address), || format!("the Node of {host} has {}", reported.join(", "))).map_err(
                |fault| {
                    fault.hint(format!(
                        "read {KUBELET_LOG} there; kubelet may need --node-ip={address}, or a way to the API"
                    ))
                },
            )
        })
        .await?;
        Ok(Output::new(format!("the Node of {host} has {address}")))
    }
}
