//! `restore.swap`

use schemars::JsonSchema;
use serde::Deserialize;

use super::{delete_later, staging_dir};
use crate::actions::{Action, Reversible, Scope};
use crate::layout::facts::host::HostFacts;
use crate::model::fault::Result;
use crate::model::impact::Impact;
use crate::model::work::{Change, Diff, Effect, Voters};
use crate::operations::context::{Reader, Writer};
use crate::operations::liveness;
use crate::operations::output::{Finding, Output};
use crate::operations::rejoin::kept_dir;
use crate::shell::{Script, script};

/// Replaces `member/` with the data from `restore.stage`, by two renames, while etcd is stopped. The old data stays
/// beside it.
#[derive(Deserialize, JsonSchema)]
pub struct Swap {
    /// The fenced hosts or their addresses, which are checked again.
    #[serde(default)]
    fenced: Vec<String>,
    /// How many voters the old cluster had, for the plan.
    voters: Option<usize>,
}

fn swap_script(facts: &HostFacts, run: &str, settings: &str) -> Script {
    let data = facts.etcd_dir();
    script!("scripts/swap.sh" for facts, STAGING = staging_dir(run, data), KEPT = kept_dir(run, data), RUN = run)
        .stdin(settings)
}

fn undo_script(facts: &HostFacts, run: &str) -> Script {
    let data = facts.etcd_dir();
    script!("scripts/undo-swap.sh" for facts, STAGING = staging_dir(run, data), KEPT = kept_dir(run, data), RUN = run)
}

impl Action for Swap {
    const NAME: &str = "restore.swap";
    const SCOPE: Scope = Scope::Node;
    const EFFECT: Effect = Effect::Commits;
    const IMPACT: Impact = Impact::RestoresEtcd;
    const IS_INTERNAL: bool = true;
    type Outputs = ();
    /// The new settings.
    type Memo = String;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<String>> {
        let host = &cx.host()?.name;
        let facts = cx.cluster.facts(host).await?;
        let etcd = facts.member(host)?;
        let edited = etcd.joining(&format!("{}={}", etcd.name, etcd.peer_url))?;
        let change = Change {
            voters: self.voters.map(|before| Voters { before, after: 1 }),
            ..Change::new(format!(
                "replace {}/member with the staged data, and keep the old data beside it",
                etcd.data_dir
            ))
        };
        Ok(Finding::Needed(change.diff(Diff::new(etcd.deployment.settings_name(), &etcd.settings, &edited)), edited))
    }

    async fn apply(&self, cx: &Writer<'_>, edited: &String) -> Result<Output> {
        let host = &cx.host()?.name;
        liveness::require_off(cx, &self.fenced, std::slice::from_ref(host)).await?;
        let facts = cx.facts().await?;
        let kept = kept_dir(&cx.job.run, facts.etcd_dir());
        let said = cx.change("swapping in the restored data", swap_script(&facts, &cx.job.run, edited)).await?;
        let had_data = said.lines().any(|line| line == kept);
        Ok(Output::new("the restored data is in place").leaving(had_data.then(|| delete_later(host, &kept))))
    }
}

impl Reversible for Swap {
    async fn undo(&self, cx: &Writer<'_>, _: &String) -> Result<Output> {
        cx.change("swapping the old data back", undo_script(&*cx.facts().await?, &cx.job.run)).await?;
        Ok(Output::new("the old data is in place"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shell::rig::{HostKind, Rig};

    const DATABASE: &str = "/var/lib/etcd/member/snap/db";

    fn staged(kind: HostKind) -> Rig {
        let rig = Rig::new(kind);
        rig.write("/var/lib/etcd/runbook-staging-run/restored/member/snap/db", "restored data");
        rig
    }

    fn stop_etcd(rig: &Rig) {
        let facts = rig.facts();
        rig.run(crate::shell::one_liner!("disable_manifest etcd; end_pod etcd 0" for facts));
    }

    fn swap(facts: &HostFacts) -> Script {
        swap_script(facts, "run", &facts.member("host").unwrap().joining("new=https://10.0.0.1:2380").unwrap())
    }

    #[test]
    fn the_old_data_is_kept_and_comes_back_in_each_layout() {
        for kind in HostKind::WITH_ETCD {
            let rig = staged(kind);
            stop_etcd(&rig);
            let check = |rig: &Rig| {
                assert_eq!(rig.read(DATABASE).unwrap(), "restored data");
                assert_eq!(rig.read("/var/lib/etcd/member.before-run/snap/db").unwrap(), "old data");
                assert_eq!(rig.facts().unfinished_restore.unwrap(), "run");
            };
            rig.assert_reversible(swap, check, |facts| undo_script(facts, "run"));
        }
    }

    #[test]
    fn no_data_moves_under_an_etcd_that_runs() {
        for kind in HostKind::WITH_ETCD {
            let rig = staged(kind);
            assert_eq!(rig.try_run(swap(&rig.facts())), Err("etcd is not stopped\n".to_owned()));
            assert_eq!(rig.read(DATABASE).unwrap(), "old data");
        }
    }

    #[test]
    fn a_swap_that_was_cut_between_its_renames_is_finished_or_undone() {
        for (finishes, expected) in [(true, "restored data"), (false, "old data")] {
            let rig = staged(HostKind::Kubeadm);
            stop_etcd(&rig);
            rig.sh("mv /var/lib/etcd/member /var/lib/etcd/member.before-run");
            let facts = rig.facts();
            rig.run(if finishes { swap(&facts) } else { undo_script(&facts, "run") });
            assert_eq!(rig.read(DATABASE).unwrap(), expected);
        }
    }
}
