//! `ca.refresh_pods`

use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::ConfigMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::ROOT_CAS;
use crate::actions::{Action, Scope};
use crate::formats::objects::{self, escape};
use crate::model::fault::Result;
use crate::model::impact::Impact;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer};
use crate::operations::output::{Finding, Output};
use crate::transport::kube::{PatchKind, Write};

const PARALLEL_WRITES: usize = 16;

/// Writes the current CA to each namespace's kube-root-ca.crt, before kubelets mount an older one from a restored
/// snapshot. A write that is refused is left to the controller-manager, which takes longer to start.
#[derive(Deserialize, JsonSchema)]
pub struct RefreshPods {}

impl Action for RefreshPods {
    const NAME: &str = "ca.refresh_pods";
    const SCOPE: Scope = Scope::Cluster;
    const EFFECT: Effect = Effect::Residue;
    const IMPACT: Impact = Impact::None;
    const IS_INTERNAL: bool = true;
    type Outputs = ();
    type Memo = ();

    async fn inspect(&self, _: &Reader<'_>) -> Result<Finding<()>> {
        Ok(Finding::Needed(Change::new("write the current CA to each kube-root-ca.crt"), ()))
    }

    async fn apply(&self, cx: &Writer<'_>, (): &()) -> Result<Output> {
        let patch = json!({"data": {"ca.crt": cx.cluster.donor(&[]).await?.1.ca}});
        let maps = cx.wait(60, async || cx.cluster.list::<ConfigMap>(ROOT_CAS).await).await?;
        // An admission webhook may be unreachable until the workers are back.
        let is_written = async |map: &ConfigMap| {
            let [namespace, name] = [objects::namespace(&map.metadata), objects::name(&map.metadata)].map(escape);
            let path = format!("/api/v1/namespaces/{namespace}/configmaps/{name}");
            cx.write(&path, Write::Patch(PatchKind::Merge, &patch)).await.is_ok_and(|reply| reply.is_success())
        };
        let results: Vec<bool> = stream::iter(&maps).map(is_written).buffer_unordered(PARALLEL_WRITES).collect().await;
        let written = results.into_iter().filter(|is_written| *is_written).count();
        Ok(Output::new(format!("wrote it in {written} of {} namespaces", maps.len())))
    }
}
