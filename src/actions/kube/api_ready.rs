//! `kube.api_ready`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::Query;
use crate::actions::context::Reader;
use crate::model::fault::Result;
use crate::model::work::Output;

/// Requires an API server that passes `/readyz`.
#[derive(Deserialize, JsonSchema)]
pub struct ApiReady {
    /// The host whose server must be ready; any will do by default.
    host: Option<String>,
}

impl Query for ApiReady {
    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        cx.wait(0, async || {
            let server = match &self.host {
                Some(host) => cx.cluster.api_on(host).await?,
                None => cx.cluster.api().await?,
            };
            if let Err(fault) = server.ready().await {
                cx.cluster.forget(&server.host).await;
                return if self.host.is_some() { Err(fault) } else { cx.cluster.api().await.map(|other| other.host) };
            }
            Ok(server.host)
        })
        .await
        .map(|host| Output::new(format!("the API server on {host} is ready")).with("host", host))
    }
}
