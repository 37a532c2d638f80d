//! `file.set_aside`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::file::{require_absolute, undone};
use crate::actions::{Action, Reversible, Scope};
use crate::model::fault::Result;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer};
use crate::operations::output::{Finding, Output};
use crate::operations::running::Running;
use crate::shell::{Script, one_liner};

/// Moves a file or directory to the host's `aside` directory.
#[derive(Deserialize, JsonSchema)]
pub struct SetAside {
    /// An absolute path.
    path: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// Its new path.
    path: String,
}

impl SetAside {
    fn script(&self) -> Script {
        one_liner!(r#"set_aside "$FILE"; printf %s "$ASIDE$FILE""#, FILE = self.path)
    }

    fn undo_script(&self) -> Script {
        one_liner!(r#"bring_back "$FILE""#, FILE = self.path)
    }
}

impl Action for SetAside {
    const NAME: &str = "file.set_aside";
    const SCOPE: Scope = Scope::Host;
    const EFFECT: Effect = Effect::Reversible;
    type Outputs = Outputs;
    /// Set if it is the manifest of a static pod that was running.
    type Memo = Option<Running>;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Self::Memo, Outputs>> {
        require_absolute(&self.path)?;
        let exists = cx.inspect(one_liner!(r#"[ -e "$FILE" ] || [ -L "$FILE" ]"#, FILE = self.path)).await?.rc == 0;
        Ok(if exists {
            let running = Running::of_manifest(cx, &self.path).await?;
            Finding::Needed(Change::new(format!("move {} to the host's `aside` directory", self.path)), running)
        } else {
            Finding::settled(format!("there is no {}", self.path))
        })
    }

    async fn apply(&self, cx: &Writer<'_>, _: &Self::Memo) -> Result<Output<Outputs>> {
        let kept = cx.change(&format!("moving {}", self.path), self.script()).await?;
        Ok(Output::new(format!("moved to {kept}")).with(Outputs { path: kept }))
    }
}

impl Reversible for SetAside {
    async fn undo(&self, cx: &Writer<'_>, running: &Self::Memo) -> Result<Output> {
        cx.change(&format!("restoring {}", self.path), self.undo_script()).await?;
        undone(cx, running.as_ref(), format!("restored {}", self.path)).await
    }

    async fn verify_undo(&self, cx: &Writer<'_>, running: &Self::Memo, _: bool) -> Result<Output> {
        running.clone().unwrap_or_default().await_again(cx).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shell::rig::{HostKind, Rig};

    #[test]
    fn a_manifest_that_comes_back_runs_again() {
        let action = SetAside { path: "/etc/kubernetes/manifests/kube-scheduler.yaml".into() };
        let check = |rig: &Rig| assert!(!rig.processes().contains(&"kube-scheduler".to_owned()));
        Rig::new(HostKind::Kubeadm).assert_reversible(|_| action.script(), check, |_| action.undo_script());
    }
}
