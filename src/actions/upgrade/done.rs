//! `upgrade.done`

use schemars::JsonSchema;
use serde::Deserialize;

use super::running::running;
use crate::actions::{Query, Scope};
use crate::formats::version::Version;
use crate::model::fault::Result;
use crate::model::text;
use crate::operations::context::{Reader, require};
use crate::operations::output::Output;

/// Requires that every API server, every kubelet and kubeadm-config are at this version.
#[derive(Deserialize, JsonSchema)]
pub struct Done {
    /// The version.
    version: String,
}

impl Query for Done {
    const NAME: &str = "upgrade.done";
    const SCOPE: Scope = Scope::Cluster;
    const IS_INTERNAL: bool = true;
    type Outputs = ();

    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        let target = Version::parse(&self.version)?;
        cx.wait(0, async || {
            let ((running, _), config) = futures::try_join!(running(cx), cx.cluster.configuration())?;
            let all = running.versions();
            let behind: indexmap::IndexSet<&str> =
                all.filter(|(_, now)| **now != target).map(|(host, _)| host).collect();
            require(behind.is_empty(), || format!("not on {target}: {}", text::list(&Vec::from_iter(behind))))?;
            require(config["kubernetesVersion"].as_str().and_then(Version::find) == Some(target), || {
                format!("kubernetesVersion in kubeadm-config is not {target}")
            })?;
            Ok(Output::new(format!("every API server and kubelet runs {target}")))
        })
        .await
    }
}
