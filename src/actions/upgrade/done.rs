//! `upgrade.done`

use schemars::JsonSchema;
use serde::Deserialize;

use super::running::running;
use crate::actions::Query;
use crate::formats::version::Release;
use crate::model::fault::Result;
use crate::model::text;
use crate::model::work::Output;
use crate::operations::context::{Reader, require};

/// Requires that every API server and kubelet runs a release, and that kubeadm's configuration names it.
#[derive(Deserialize, JsonSchema)]
pub struct Done {
    /// The release.
    version: String,
}

impl Query for Done {
    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        let target = Release::parse(&self.version)?;
        cx.wait(0, async || {
            let ((running, _), config) = futures::try_join!(running(cx), cx.cluster.configuration())?;
            let all = running.api_servers.iter().chain(&running.kubelets);
            let behind: indexmap::IndexSet<&String> =
                all.filter(|(_, now)| **now != target).map(|(host, _)| host).collect();
            require(behind.is_empty(), || format!("not on {target}: {}", text::list(&Vec::from_iter(behind))))?;
            require(config["kubernetesVersion"].as_str().and_then(Release::find) == Some(target), || {
                format!("kubeadm-config does not name {target}")
            })?;
            Ok(Output::new(format!("every API server and kubelet runs {target}")))
        })
        .await
    }
}
