//! `kube.api_ready`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::{Query, Scope};
use crate::cluster::collect::static_pod;
use crate::layout::kubeadm::API_SERVER;
use crate::model::fault::{Fault, FaultKind, Result};
use crate::model::name::HostName;
use crate::operations::context::Reader;
use crate::operations::output::Output;
use crate::operations::running;
use crate::transport::kube::ApiServer;

/// Requires an API server that passes `/readyz`. Any that this run reconfigured or restarted must also be ready, in a
/// new process, within 2 minutes by default.
#[derive(Deserialize, JsonSchema)]
pub struct ApiReady {
    /// The API server's host. By default the step's host if it has one, otherwise any.
    host: Option<HostName>,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// The host whose API server has answered.
    host: HostName,
}

impl ApiReady {
    async fn chosen_host(&self, cx: &Reader<'_>) -> Option<HostName> {
        match (&self.host, &cx.step_host) {
            (Some(host), _) => Some(host.clone()),
            (None, Some(host)) if cx.cluster.facts(host).await.is_ok_and(|it| it.api.is_some()) => Some(host.clone()),
            (None, _) => None,
        }
    }
}

async fn require_ready(cx: &Reader<'_>, server: ApiServer) -> Result<HostName> {
    let ready = server.ready().await;
    if ready.is_err() {
        cx.cluster.forget(&server.host).await;
    }
    ready.map(|()| server.host)
}

/// A server that crashes at its start counts as running for a moment, so its log has the cause.
async fn with_last_error(cx: &Reader<'_>, host: &HostName, mut fault: Fault) -> Fault {
    match static_pod::read_if_changed(cx.cluster, host, API_SERVER).await {
        Ok(Some(pod)) if fault.kind != FaultKind::LinkLost && !pod.last_error.is_empty() => {
            fault.message += &format!("; the last error of {API_SERVER}: {}", pod.last_error);
            fault.hint(format!("read its log under /var/log/pods on {host}"))
        }
        _ => fault,
    }
}

impl Query for ApiReady {
    const NAME: &str = "kube.api_ready";
    const SCOPE: Scope = Scope::Cluster;
    type Outputs = Outputs;

    async fn read(&self, cx: &Reader<'_>) -> Result<Output<Outputs>> {
        let chosen = self.chosen_host(cx).await;
        for host in running::await_changed(cx, API_SERVER, chosen.as_ref()).await? {
            if let Err(fault) = cx.wait(120, async || require_ready(cx, cx.cluster.api_on(&host).await?).await).await {
                return Err(with_last_error(cx, &host, fault).await);
            }
        }
        let look = async || match &chosen {
            Some(host) => require_ready(cx, cx.cluster.api_on(host).await?).await,
            None => match require_ready(cx, cx.cluster.api().await?).await {
                Ok(host) => Ok(host),
                Err(_) => cx.cluster.api().await.map(|other| other.host),
            },
        };
        let host = cx.wait(0, look).await?;
        Ok(Output::new(format!("the API server on {host} is ready")).with(Outputs { host }))
    }
}
