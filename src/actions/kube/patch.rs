//! `kube.patch`

use schemars::JsonSchema;
use serde::Deserialize;

use super::resource::Reference;
use crate::actions::{Action, Reversible, Scope};
use crate::model::Value;
use crate::model::fault::{Fault, Result};
use crate::model::work::Effect;
use crate::operations::context::{Reader, Writer};
use crate::operations::object_edit::Edit;
use crate::operations::output::{Finding, Output};
use crate::transport::kube::{PatchKind, Write};

/// Patches one object.
#[derive(Deserialize, JsonSchema)]
pub struct Patch {
    #[serde(flatten)]
    reference: Reference,
    /// The patch.
    patch: Value,
    /// The patch type; `merge` by default.
    #[serde(default, rename = "type")]
    #[schemars(with = "Option<PatchKind>")]
    style: PatchKind,
}

impl Action for Patch {
    const NAME: &str = "kube.patch";
    const SCOPE: Scope = Scope::Cluster;
    const EFFECT: Effect = Effect::Reversible;
    type Outputs = ();
    type Memo = Edit;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Edit>> {
        let path = self.reference.path(cx.cluster).await?;
        let before = cx.cluster.get::<Value>(&path).await?.ok_or_else(|| {
            Fault::new(format!("there is no {}", self.reference)).hint("check its name and namespace")
        })?;
        let after = cx.cluster.dry_run(&path, Write::Patch(self.style, &self.patch)).await?.ok()?.object()?;
        Ok(Edit::new(&path, Some(before), after).finding("patch", &self.reference))
    }

    /// The rehearsed difference is sent, not the patch itself: a JSON patch is not safe to repeat.
    async fn apply(&self, cx: &Writer<'_>, edit: &Edit) -> Result<Output> {
        edit.make(cx).await.map(|()| Output::new(format!("patched {}", self.reference)))
    }
}

impl Reversible for Patch {
    async fn undo(&self, cx: &Writer<'_>, edit: &Edit) -> Result<Output> {
        edit.take_back(cx).await
    }
}
