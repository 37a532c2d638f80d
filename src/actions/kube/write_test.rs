//! `kube.write_test`

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::actions::Action;
use crate::actions::context::{Reader, Writer, require};
use crate::model::fault::Result;
use crate::model::work::{Change, Finding, Output};
use crate::transport::kube::Write;

const CONFIG_MAPS: &str = "/api/v1/namespaces/kube-system/configmaps";

/// Proves one API server: it stores an object of its own, reads it through the cluster, deletes it, and decrypts a Secret.
#[derive(Deserialize, JsonSchema)]
pub struct WriteTest {
    /// The host whose API server is tested.
    via: String,
}

impl Action for WriteTest {
    type Memo = ();

    async fn inspect(&self, _: &Reader<'_>) -> Result<Finding<()>> {
        Ok(Finding::Needed(Change::new(format!("write, read and delete a test object through {}", self.via)), ()))
    }

    async fn apply(&self, cx: &Writer<'_>, (): &()) -> Result<Output> {
        let name = format!("runbook-write-test-{}", cx.job.run);
        let (path, object) = (format!("{CONFIG_MAPS}/{name}"), json!({"metadata": {"name": name}}));
        let tested = cx.wait(120, async || {
            let server = cx.cluster.api_on(&self.via).await?;
            server.ready().await?;
            cx.delete(&path, &json!({})).await?;
            server.write(cx.permit, CONFIG_MAPS, Write::Create(&object)).await?.ok()?;
            require(cx.cluster.get::<crate::model::Value>(&path).await?.is_some(), || {
                format!("a write through {} did not reach the cluster", self.via)
            })?;
            server.get("/api/v1/secrets?limit=1").await?.ok().map(drop)
        });
        tested
            .await
            .and(cx.delete(&path, &json!({})).await)
            .map(|()| Output::new(format!("the API server on {} stores and serves objects", self.via)))
    }
}
