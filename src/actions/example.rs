//! `file.link`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::{Action, Reversible, Scope};
use crate::model::fault::Result;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer, require};
use crate::operations::output::{Finding, Output};
use crate::shell::{Script, one_liner};

/// Makes a path a symbolic link.
#[derive(Deserialize, JsonSchema)]
pub struct Link {
    /// The link's absolute path.
    path: String,
    /// What it points to.
    target: String,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Before {
    /// The earlier target; null if there was no link.
    previous: Option<String>,
}

impl Link {
    /// Without a target, it removes the link.
    fn script(&self, target: Option<&str>) -> Script {
        match target {
            Some(target) => one_liner!(r#"ln -sfn -- "$TARGET" "$LINK""#, LINK = self.path, TARGET = target),
            None => one_liner!(r#"[ ! -L "$LINK" ] || rm -- "$LINK""#, LINK = self.path),
        }
    }
}

impl Action for Link {
    const NAME: &str = "file.link";
    const SCOPE: Scope = Scope::Host;
    const EFFECT: Effect = Effect::Reversible;
    type Outputs = Before;
    type Memo = Before;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Self::Memo, Self::Outputs>> {
        let read = cx.inspect(one_liner!(r#"readlink -n -- "$LINK" || [ ! -e "$LINK" ]"#, LINK = self.path)).await?;
        require(read.rc == 0, || format!("{} exists and is not a link", self.path))
            .map_err(|fault| fault.hint("move it away first, with `file.set_aside`"))?;
        let before = Before { previous: Some(read.stdout).filter(|target| !target.is_empty()) };
        if before.previous.as_ref() == Some(&self.target) {
            return Ok(Finding::Settled(Output::new("the link is there").with(before)));
        }
        Ok(Finding::Needed(Change::new(format!("point {} to {}", self.path, self.target)), before))
    }

    async fn apply(&self, cx: &Writer<'_>, before: &Self::Memo) -> Result<Output<Self::Outputs>> {
        cx.change("making the link", self.script(Some(&self.target))).await?;
        Ok(Output::new("linked").with(before.clone()))
    }
}

impl Reversible for Link {
    async fn undo(&self, cx: &Writer<'_>, before: &Self::Memo) -> Result<Output> {
        cx.change("restoring the link", self.script(before.previous.as_deref())).await?;
        Ok(Output::new("it is as it was"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shell::rig::Rig;

    #[test]
    fn an_earlier_link_comes_back() {
        let action = Link { path: "/etc/example".into(), target: "new".into() };
        let rig = Rig::blank();
        rig.sh("ln -s old /etc/example");
        let check = |rig: &Rig| assert_eq!(rig.sh("readlink /etc/example"), "new\n");
        rig.assert_reversible(|_| action.script(Some("new")), check, |_| action.script(Some("old")));
    }
}
