//! `restore.swap`

use schemars::JsonSchema;
use serde::Deserialize;

use super::{delete_later, kept_dir, staging_dir};
use crate::actions::{Action, Reversible};
use crate::model::fault::Result;
use crate::model::work::{Change, Diff, Finding, Output, Voters};
use crate::operations::context::{Reader, Writer};
use crate::operations::{control_plane, liveness};
use crate::transport::host::Command;

const PRELUDE: &str = r#"path=$(parked_file etcd) new=$staging/restored/member mark=$state/restores/unfinished
require_stopped() {
  ! is_live etcd || { echo "etcd is not stopped" >&2; exit 1; }
  require_etcd_stopped
}
"#;
/// `vacated` says that `member` no longer holds the old data, so a try that a reboot cut short can be told from none.
const SWAP: &str = r#"require_stopped
if [ ! -e "$staging/vacated" ]; then
  [ -d "$new" ] || { echo "this run has staged nothing" >&2; exit 1; }
  [ ! -e "$data/member" ] || mv -T "$data/member" "$kept"
  : > "$staging/vacated"
fi
[ ! -e "$new" ] || mv -T "$new" "$data/member"
copy_aside "$path"; replace_content "$path"
mkdir -p "${mark%/*}"; grep -qsxF "$run" "$mark" || copy_aside "$mark"
echo "$run" | replace_content "$mark"
sync "$data" "$staging" "$staging/restored" "${path%/*}" 2>/dev/null || sync
[ ! -e "$kept" ] || echo kept"#;
const UNDO: &str = r#"[ -e "$staging/vacated" ] || [ -e "$kept" ] || exit 0
require_stopped
if [ -e "$staging/vacated" ]; then [ -e "$new" ] || mv -T "$data/member" "$new"; rm "$staging/vacated"; fi
[ ! -e "$kept" ] || mv -T "$kept" "$data/member"
restore_copy "$path"
! grep -qsxF "$run" "$mark" || rm "$mark"; restore_copy "$mark"
sync "$data" "$staging" "$staging/restored" "${path%/*}" 2>/dev/null || sync"#;

/// Puts what `restore.stage` made in the place of `member/`, by two renames, while etcd is stopped. The old data stays beside it.
#[derive(Deserialize, JsonSchema)]
pub struct Swap {
    /// Hosts that are declared off. They are asked for once more.
    #[serde(default)]
    fenced: Vec<String>,
    /// How many voters the old cluster had, for the plan.
    voters: Option<usize>,
}

async fn command(cx: &Writer<'_>, script: &str) -> Result<(Command, String)> {
    let facts = cx.cluster.facts(&cx.host()?.name).await?;
    let (data, kept) = (facts.etcd_dir(), kept_dir(cx, facts.etcd_dir()));
    let variables = [("data", data), ("staging", &staging_dir(cx, data)), ("kept", &kept), ("run", &cx.job.run)];
    Ok((control_plane::script(cx, &[PRELUDE, script].concat(), &variables).await?, kept))
}

impl Action for Swap {
    /// The new settings.
    type Memo = String;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<String>> {
        let host = &cx.host()?.name;
        let facts = cx.cluster.facts(host).await?;
        let etcd = facts.member(host)?;
        let edited = etcd.joining(&format!("{}={}", etcd.name, etcd.peer_url))?;
        let change = Change {
            voters: self.voters.map(|before| Voters { before, after: 1 }),
            ..Change::new(format!("put the staged data in the place of {}/member, which is kept", etcd.data_dir))
        };
        Ok(Finding::Needed(change.diff(Diff::new(etcd.settings_name(), &etcd.settings, &edited)), edited))
    }

    async fn apply(&self, cx: &Writer<'_>, edited: &String) -> Result<Output> {
        let host = &cx.host()?.name;
        liveness::require_off(cx, &self.fenced, std::slice::from_ref(host)).await?;
        let (swap, kept) = command(cx, SWAP).await?;
        let had_data = cx.change("the swap", swap.stdin(edited)).await?.contains("kept");
        Ok(Output::new("the restored data is in place").leaving(had_data.then(|| delete_later(host, &kept))))
    }
}

impl Reversible for Swap {
    async fn undo(&self, cx: &Writer<'_>, _: &String) -> Result<Output> {
        cx.change("swapping back", command(cx, UNDO).await?.0).await?;
        Ok(Output::new("the old data is in place"))
    }
}
