//! `wait.port`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Query, Scope};
use crate::formats::address::Reach;
use crate::model::fault::Result;
use crate::operations::context::{Reader, require};
use crate::operations::output::Output;

/// Waits until the host can open a TCP connection, or until it cannot.
#[derive(Deserialize, JsonSchema)]
pub struct WaitForPort {
    /// The port.
    port: u16,
    /// Where to connect; the host itself by default.
    address: Option<String>,
    /// Wait for the port to close instead.
    #[serde(default)]
    closed: bool,
}

impl Query for WaitForPort {
    const NAME: &str = "wait.port";
    const SCOPE: Scope = Scope::Host;
    type Outputs = ();

    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        let host = cx.host()?;
        let address = self.address.as_deref().unwrap_or("127.0.0.1");
        let state = |open: bool| format!("{address}:{} is {}", self.port, if open { "open" } else { "closed" });
        cx.wait(60, async || {
            let open = host.reach(address, self.port).await? == Reach::Open;
            require(open != self.closed, || state(open)).map(|()| Output::new(state(open)))
        })
        .await
    }
}
