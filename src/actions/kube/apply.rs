//! `kube.apply`

use schemars::JsonSchema;
use serde::Deserialize;

use super::resource::Reference;
use crate::actions::{Action, Reversible, Scope};
use crate::model::fault::{Fault, Result};
use crate::model::work::Effect;
use crate::model::{Fields, Value};
use crate::operations::context::{Reader, Writer};
use crate::operations::object_edit::Edit;
use crate::operations::output::{Finding, Output};
use crate::transport::kube::{PatchKind, Write};

/// Creates or updates one object by server-side apply.
#[derive(Deserialize, JsonSchema)]
pub struct Apply {
    /// The object, with `apiVersion`, `kind` and `metadata.name`.
    manifest: Fields,
    /// Take over fields that another manager owns.
    #[serde(default)]
    force: bool,
}

impl Apply {
    fn request(&self, path: &str) -> (String, Value) {
        (format!("{path}?fieldManager=runbook&force={}", self.force), self.manifest.clone().into())
    }
}

impl Action for Apply {
    const NAME: &str = "kube.apply";
    const SCOPE: Scope = Scope::Cluster;
    const EFFECT: Effect = Effect::Reversible;
    type Outputs = ();
    type Memo = Edit;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Edit>> {
        let object = Value::from(self.manifest.clone());
        let text = |pointer: &str| object.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
        let kind =
            text("/kind").ok_or_else(|| Fault::new("the manifest has no `kind`").hint("give the whole object"))?;
        let reference = Reference {
            kind,
            api_version: text("/apiVersion"),
            namespace: text("/metadata/namespace"),
            name: text("/metadata/name"),
        };
        let path = reference.path(cx.cluster).await?;
        let (url, body) = self.request(&path);
        let after = cx.cluster.dry_run(&url, Write::Patch(PatchKind::Apply, &body)).await?.ok()?.object()?;
        Ok(match cx.cluster.get(&path).await? {
            // The server's defaults for a new object, such as a Service's address, differ from one dry run to the
            // next.
            None => Edit::new(&path, None, Some(object)).finding("create", &reference),
            before => Edit::new(&path, before, after).finding("update", &reference),
        })
    }

    async fn apply(&self, cx: &Writer<'_>, edit: &Edit) -> Result<Output> {
        let (url, body) = self.request(&edit.path);
        cx.write(&url, Write::Patch(PatchKind::Apply, &body))
            .await?
            .ok()
            .map(|_| Output::new(format!("applied {}", edit.path)))
    }
}

impl Reversible for Apply {
    async fn undo(&self, cx: &Writer<'_>, edit: &Edit) -> Result<Output> {
        edit.take_back(cx).await
    }
}
