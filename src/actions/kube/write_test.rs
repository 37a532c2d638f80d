//! `kube.write_test`

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::actions::{Action, Scope};
use crate::cluster::collect::admission::CONFIG_MAPS;
use crate::layout::kubeadm::API_SERVER;
use crate::model::Value;
use crate::model::fault::Result;
use crate::model::name::HostName;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer, require};
use crate::operations::output::{Finding, Output};
use crate::operations::running;
use crate::transport::kube::Write;

/// Tests one API server: writes a test object, reads it through the cluster, deletes it, and decrypts a Secret.
#[derive(Deserialize, JsonSchema)]
pub struct WriteTest {
    /// The host whose API server is tested; any ready one by default.
    via: Option<HostName>,
}

impl Action for WriteTest {
    const NAME: &str = "kube.write_test";
    const SCOPE: Scope = Scope::Cluster;
    const EFFECT: Effect = Effect::Contained;
    type Outputs = ();
    type Memo = ();

    async fn inspect(&self, _: &Reader<'_>) -> Result<Finding<()>> {
        let via = self.via.as_deref().unwrap_or("an API server");
        Ok(Finding::Needed(Change::new(format!("write, read and delete a test object through {via}")), ()))
    }

    async fn apply(&self, cx: &Writer<'_>, (): &()) -> Result<Output> {
        running::await_changed(cx, API_SERVER, self.via.as_ref()).await?;
        let name = format!("runbook-write-test-{}", cx.job.run);
        let path = format!("{CONFIG_MAPS}/{name}");
        let object = json!({"metadata": {"name": name}});
        let tested = cx.wait(120, async || {
            let server = match &self.via {
                Some(host) => cx.cluster.api_on(host).await?,
                None => cx.cluster.api().await?,
            };
            server.ready().await?;
            cx.delete(&path, &json!({})).await?;
            server.write(cx.permit, CONFIG_MAPS, Write::Create(&object)).await?.ok()?;
            require(cx.cluster.get::<Value>(&path).await?.is_some(), || {
                format!("a write through {} did not reach the cluster", server.host)
            })?;
            server.get("/api/v1/secrets?limit=1").await?.ok().map(|_| server.host)
        });
        let tested = tested.await;
        let deleted = cx.delete(&path, &json!({})).await;
        tested.and_then(|host| {
            deleted.map(|()| Output::new(format!("the API server on {host} stores and serves objects")))
        })
    }
}
