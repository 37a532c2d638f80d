//! `file.set_aside`

use schemars::JsonSchema;
use serde::Deserialize;

use super::file::{require_absolute, undone};
use crate::actions::{Action, Reversible};
use crate::model::fault::Result;
use crate::model::work::{Change, Finding, Output};
use crate::operations::context::{Reader, Writer};
use crate::operations::running::Running;

/// Moves a file or folder into the host's `aside` folder.
#[derive(Deserialize, JsonSchema)]
pub struct SetAside {
    /// An absolute path.
    path: String,
}

impl Action for SetAside {
    /// Set if it is the manifest of a static pod that was running.
    type Memo = Option<Running>;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Self::Memo>> {
        require_absolute(&self.path)?;
        let exists =
            cx.host()?.probe(&cx.script(r#"[ -e "$path" ] || [ -L "$path" ]"#, &[("path", &self.path)])).await?.rc == 0;
        Ok(if exists {
            let running = Running::of_manifest(cx, &self.path).await?;
            Finding::Needed(Change::new(format!("set {} aside", self.path)), running)
        } else {
            Finding::settled(format!("there is no {}", self.path))
        })
    }

    async fn apply(&self, cx: &Writer<'_>, _: &Self::Memo) -> Result<Output> {
        let command = cx.script(r#"set_aside "$path"; printf %s "$aside$path""#, &[("path", &self.path)]);
        let kept = cx.change(&format!("setting {} aside", self.path), command).await?;
        Ok(Output::new(format!("moved to {kept}")).with("path", kept))
    }
}

impl Reversible for SetAside {
    async fn undo(&self, cx: &Writer<'_>, running: &Self::Memo) -> Result<Output> {
        cx.change(&format!("bringing back {}", self.path), cx.script(r#"bring_back "$path""#, &[("path", &self.path)]))
            .await?;
        undone(cx, running.as_ref(), format!("{} is back", self.path)).await
    }

    async fn verify_undo(&self, cx: &Writer<'_>, running: &Self::Memo, _: bool) -> Result<Output> {
        running.clone().unwrap_or_default().await_again(cx).await
    }
}
