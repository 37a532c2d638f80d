//! `restore.finish`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Action, Scope};
use crate::model::fault::Result;
use crate::model::impact::Impact;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer};
use crate::operations::output::{Finding, Output};
use crate::shell::one_liner;

/// Removes the marker that `restore.swap` left. While it exists, a new restore may replace an abandoned one.
#[derive(Deserialize, JsonSchema)]
pub struct Finish {}

impl Action for Finish {
    const NAME: &str = "restore.finish";
    const SCOPE: Scope = Scope::Node;
    const EFFECT: Effect = Effect::Residue;
    const IMPACT: Impact = Impact::None;
    const IS_INTERNAL: bool = true;
    type Outputs = ();
    type Memo = ();

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<()>> {
        Ok(match cx.cluster.facts(&cx.host()?.name).await?.unfinished_restore {
            Some(_) => Finding::Needed(Change::new("remove the unfinished-restore marker"), ()),
            None => Finding::settled("there is no unfinished-restore marker"),
        })
    }

    async fn apply(&self, cx: &Writer<'_>, (): &()) -> Result<Output> {
        cx.change("removing the marker", one_liner!(r#"rm -f "$STATE/restores/unfinished""#)).await?;
        Ok(Output::new("removed the marker"))
    }
}
