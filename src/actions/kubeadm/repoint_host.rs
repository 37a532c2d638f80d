//! `kubeadm.repoint_host`

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::{Action, Reversible, Scope};
use crate::cluster::collect::dns::with_aliases;
use crate::cluster::collect::kubelet;
use crate::decide::node::kubelet::{Kubelet, KubeletState};
use crate::formats::address::Address;
use crate::formats::repoint::Redirect;
use crate::layout::facts::host::HostFacts;
use crate::model::fault::Result;
use crate::model::impact::Impact;
use crate::model::work::{Change, Diff, Effect};
use crate::operations::context::{Reader, Writer};
use crate::operations::output::{Finding, Output};
use crate::operations::running;
use crate::shell::{Script, one_liner, script};

/// Rewrites the server in a host's kubeconfigs, and restarts the kubelet, controller-manager or scheduler that reads
/// one.
#[derive(Deserialize, JsonSchema)]
pub struct RepointHost {
    /// The endpoint to use.
    to: String,
    /// The hosts, or `host:port` pairs, to replace.
    from: Vec<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Swap {
    path: String,
    before: String,
    after: String,
    /// Whether the file's reader was running, and so must run after the change and after its undo.
    #[serde(default)]
    reader_ran: bool,
}

const KUBELET: &str = "kubelet";

/// The component that reads a kubeconfig only when it starts.
fn reader_of(path: &str) -> Option<&'static str> {
    match path.rsplit('/').next()? {
        "kubelet.conf" | "kubeconfig" => Some(KUBELET),
        "controller-manager.conf" => Some("kube-controller-manager"),
        "scheduler.conf" => Some("kube-scheduler"),
        _ => None,
    }
}

/// Each with whether it was running.
fn readers(swaps: &[Swap]) -> BTreeMap<&'static str, bool> {
    swaps.iter().filter_map(|swap| Some((reader_of(&swap.path)?, swap.reader_ran))).collect()
}

/// The script that restarts a reader. One that was not running is not waited for.
fn restart(facts: &HostFacts, reader: &str, ran: bool) -> Script {
    match (reader, ran) {
        (KUBELET, true) => one_liner!(r#"systemctl restart "$KUBELET_UNIT"; await_kubelet"#),
        (KUBELET, false) => one_liner!(r#"systemctl try-restart "$KUBELET_UNIT""#),
        (pod, true) => one_liner!(r#"restart_pod "$POD""# for facts, POD = pod),
        (pod, false) => one_liner!(r#"signal_pod TERM "$POD""# for facts, POD = pod),
    }
}

impl Swap {
    fn script(&self) -> Script {
        one_liner!(
            r#"replace_line "$FILE" "$BEFORE" "$AFTER""#,
            FILE = self.path,
            BEFORE = self.before,
            AFTER = self.after
        )
    }

    fn undo_script(&self) -> Script {
        script!("scripts/undo-repoint.sh", FILE = self.path, BEFORE = self.before, AFTER = self.after)
    }
}

/// Edits each file, and then restarts their readers.
fn rewrite_script(facts: &HostFacts, swaps: &[Swap], edit: fn(&Swap) -> Script) -> Script {
    let restarts = readers(swaps).into_iter().map(|(reader, ran)| restart(facts, reader, ran));
    swaps.iter().map(edit).chain(restarts).collect()
}

/// Whether the file's reader runs. It refuses if that could not start again.
async fn reader_runs(cx: &Reader<'_>, path: &str) -> Result<bool> {
    let Some(reader) = reader_of(path) else { return Ok(false) };
    if reader == KUBELET {
        let runs = kubelet::read(cx.cluster, &cx.host()?.name).await?.state == KubeletState::Up;
        return if runs {
            running::require_kubelet(cx, Kubelet::require_can_start).await.map(|()| true)
        } else {
            Ok(false)
        };
    }
    let runs = !running::pods_among(cx, &[reader]).await?.is_empty();
    if runs { running::require_kubelet(cx, Kubelet::require_up).await.map(|()| true) } else { Ok(false) }
}

fn paths(swaps: &[Swap]) -> String {
    swaps.iter().map(|swap| swap.path.as_str()).collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>().join(", ")
}

impl Action for RepointHost {
    const NAME: &str = "kubeadm.repoint_host";
    const SCOPE: Scope = Scope::HostAsRoot;
    const EFFECT: Effect = Effect::Reversible;
    const IMPACT: Impact = Impact::None;
    type Outputs = ();
    type Memo = Vec<Swap>;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Vec<Swap>>> {
        let host = cx.host()?;
        let to = Address::parse(&self.to)?;
        let files = host.sections(script!("scripts/kubeconfigs.sh")).await?;
        let redirect = Redirect {
            to: &to,
            from: &with_aliases(host, &self.from, files.iter().flat_map(|(_, lines)| lines.lines())).await?,
        };
        let mut swaps = Vec::new();
        let mut diffs = Vec::new();
        for (path, before) in files.iter().flat_map(|(path, lines)| lines.split('\n').map(move |line| (path, line))) {
            let after =
                redirect.kubeconfig(before).map_err(|fault| fault.within(path).hint("change its server by hand"))?;
            if after != before {
                diffs.push(Diff { target: path.to_owned(), unified: format!("-{before}\n+{after}\n"), hidden: None });
                let reader_ran = reader_runs(cx, path).await?;
                swaps.push(Swap { path: path.to_owned(), before: before.to_owned(), after, reader_ran });
            }
        }
        if swaps.is_empty() {
            return Ok(Finding::settled("the kubeconfigs are up to date"));
        }
        let restarts: String = readers(&swaps).keys().map(|name| format!(", restart {name}")).collect();
        Ok(Finding::Needed(Change { diffs, ..Change::new(format!("point its kubeconfigs at {to}{restarts}")) }, swaps))
    }

    async fn apply(&self, cx: &Writer<'_>, swaps: &Vec<Swap>) -> Result<Output> {
        run(cx, swaps, Swap::script).await.map(|()| Output::new(format!("repointed {}", paths(swaps))))
    }
}

impl Reversible for RepointHost {
    async fn undo(&self, cx: &Writer<'_>, swaps: &Vec<Swap>) -> Result<Output> {
        run(cx, swaps, Swap::undo_script).await.map(|()| Output::new(format!("restored {}", paths(swaps))))
    }
}

async fn run(cx: &Writer<'_>, swaps: &[Swap], edit: fn(&Swap) -> Script) -> Result<()> {
    cx.change("rewriting the kubeconfigs", rewrite_script(&*cx.facts().await?, swaps, edit)).await.map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shell::rig::{HostKind, Rig};

    #[test]
    fn each_kubeconfig_is_repointed_and_its_reader_runs_afterwards() {
        let swap = |name: &str| Swap {
            path: format!("/etc/kubernetes/{name}.conf"),
            before: "    server: https://10.0.0.1:6443".into(),
            after: "    server: https://10.0.0.2:6443".into(),
            reader_ran: true,
        };
        let swaps = ["admin", "kubelet", "scheduler"].map(swap);
        for kind in HostKind::WITH_API {
            let rig = Rig::new(kind);
            let running = rig.processes();
            let check = |rig: &Rig| {
                assert_eq!(rig.facts().endpoint.unwrap().host, "10.0.0.2");
                assert_eq!(rig.processes(), running);
            };
            rig.assert_reversible(
                |facts| rewrite_script(facts, &swaps, Swap::script),
                check,
                |facts| rewrite_script(facts, &swaps, Swap::undo_script),
            );
        }
    }
}
