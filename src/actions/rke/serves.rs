//! `rke.proxy_serves`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Query, Scope};
use crate::cluster::collect::rke1;
use crate::formats::address::API_PORT;
use crate::model::fault::Result;
use crate::operations::context::Reader;
use crate::operations::output::Output;
use crate::transport::kube::ApiServer;
use crate::transport::tls::Dialer;

/// Waits until an API server with a certificate of the cluster's CA answers on the host's 127.0.0.1:6443.
#[derive(Deserialize, JsonSchema)]
pub struct Serves {}

impl Query for Serves {
    const NAME: &str = "rke.proxy_serves";
    const SCOPE: Scope = Scope::Host;
    const IS_INTERNAL: bool = true;
    type Outputs = ();

    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        let host = cx.cluster.fleet.host(&cx.host()?.name)?;
        let ca = rke1::read_proxy(cx.cluster, &host).await?.ca;
        let api = ApiServer::new(Dialer::anonymous(host, ("127.0.0.1", API_PORT), "kubernetes", &ca)?);
        // RKE's API server turns a stranger away, which is an answer.
        let answer = async || {
            api.get("/version")
                .await
                .and_then(|reply| if matches!(reply.status, 401 | 403) { Ok(reply) } else { reply.ok() })
        };
        cx.wait(30, answer).await.map(|_| Output::new(format!("the API answers on 127.0.0.1:{API_PORT}")))
    }
}
