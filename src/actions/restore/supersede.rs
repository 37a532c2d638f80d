//! `restore.supersede`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Action, Scope};
use crate::formats::restore_marker::{FORMAT, RestoreMarker};
use crate::model::etcd::Id;
use crate::model::fault::Result;
use crate::model::impact::Impact;
use crate::model::to_value;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer};
use crate::operations::output::{Finding, Output};
use crate::shell::one_liner;

/// Records on the host that all earlier clusters are superseded, so later runs never start or use them.
#[derive(Deserialize, JsonSchema)]
pub struct Supersede {
    /// The ID of the restored cluster.
    #[schemars(with = "String")]
    new: Id,
    /// The pin of a CA that every old member has.
    ca: String,
    /// The IDs of the old members, as far as they are known.
    #[schemars(with = "Vec<String>")]
    old_members: Vec<Id>,
    /// A revision far above any old member's.
    revision: i64,
}

impl Action for Supersede {
    const NAME: &str = "restore.supersede";
    const SCOPE: Scope = Scope::Node;
    const EFFECT: Effect = Effect::Irreversible;
    const IMPACT: Impact = Impact::None;
    const IS_INTERNAL: bool = true;
    type Outputs = ();
    type Memo = ();

    async fn inspect(&self, _: &Reader<'_>) -> Result<Finding<()>> {
        Ok(Finding::Needed(Change::new(format!("record that cluster {} supersedes the old one", self.new)), ()))
    }

    async fn apply(&self, cx: &Writer<'_>, (): &()) -> Result<Output> {
        let marker = RestoreMarker {
            format: FORMAT,
            run: cx.job.run.clone(),
            ca: self.ca.clone(),
            old_members: self.old_members.clone(),
            new_cluster: self.new,
            revision: self.revision,
        };
        let script = one_liner!(
            r#"mkdir -p "$STATE/restores"; replace_content "$STATE/restores/$RUN.json" 600"#,
            RUN = cx.job.run
        )
        .stdin(format!("{}\n", to_value(marker)));
        cx.change("writing the restore marker", script).await.map(|_| Output::new("wrote the restore marker"))
    }
}
