//! `kubeadm.repoint_host`

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::{Action, Reversible};
use crate::cluster::collect::dns::with_aliases;
use crate::cluster::collect::kubelet;
use crate::cluster::sections::read_sections;
use crate::decide::node::kubelet::{Kubelet, KubeletState};
use crate::formats::address::Address;
use crate::formats::repoint::Redirect;
use crate::model::fault::Result;
use crate::model::shell::quote;
use crate::model::work::{Change, Diff, Finding, Output};
use crate::operations::context::{Reader, Writer};
use crate::operations::running;

/// Swaps whole lines, so that a repeat or an undo touches nothing else that has changed in the file.
const SWAP: &str = r#"swap_line() {
  grep -qxF -- "$2" "$1" || return 0
  copy_aside "$1"
  content=$(OLD=$2 NEW=$3 awk '{ print ($0 == ENVIRON["OLD"] ? ENVIRON["NEW"] : $0) }' "$1")
  printf '%s\n' "$content" | replace_content "$1"
}
"#;

/// Rewrites the server in a host's kubeconfigs, and restarts the kubelet, controller-manager or scheduler that reads one.
#[derive(Deserialize, JsonSchema)]
pub struct RepointHost {
    /// The endpoint to use.
    to: String,
    /// The hosts, or `host:port` pairs, to replace.
    from: Vec<String>,
}

#[derive(Serialize, Deserialize)]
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

/// Shell code that restarts a reader. One that was not running is not waited for.
fn restart((reader, ran): (&str, bool)) -> String {
    match (reader, ran) {
        (KUBELET, true) => "systemctl restart kubelet; await_kubelet".to_owned(),
        (KUBELET, false) => "systemctl try-restart kubelet".to_owned(),
        (pod, true) => format!("restart_pod {pod}"),
        (pod, false) => format!("signal_pod TERM {pod}"),
    }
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
    type Memo = Vec<Swap>;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Vec<Swap>>> {
        let (host, to) = (cx.host()?, Address::parse(&self.to)?);
        let files: BTreeMap<String, String> =
            read_sections(host, include_str!("scripts/kubeconfigs.sh"), &[]).await?.into_iter().collect();
        let redirect =
            Redirect { to: &to, from: &with_aliases(host, &self.from, files.values().map(String::as_str)).await? };
        let (mut swaps, mut diffs) = (Vec::new(), Vec::new());
        for (path, before) in files.iter().flat_map(|(path, lines)| lines.split('\n').map(move |line| (path, line))) {
            let after = redirect.kubeconfig(before);
            if after != before {
                diffs.push(Diff { target: path.clone(), unified: format!("-{before}\n+{after}\n"), hidden: None });
                let reader_ran = reader_runs(cx, path).await?;
                swaps.push(Swap { path: path.clone(), before: before.to_owned(), after, reader_ran });
            }
        }
        if swaps.is_empty() {
            return Ok(Finding::settled("no kubeconfig is stale"));
        }
        let restarts: String = readers(&swaps).keys().map(|name| format!(", restart {name}")).collect();
        Ok(Finding::Needed(Change { diffs, ..Change::new(format!("point its kubeconfigs at {to}{restarts}")) }, swaps))
    }

    async fn apply(&self, cx: &Writer<'_>, swaps: &Vec<Swap>) -> Result<Output> {
        let edits = swaps
            .iter()
            .map(|swap| format!("swap_line {} {} {}", quote(&swap.path), quote(&swap.before), quote(&swap.after)));
        run(cx, edits, swaps).await.map(|()| Output::new(format!("repointed {}", paths(swaps))))
    }
}

impl Reversible for RepointHost {
    async fn undo(&self, cx: &Writer<'_>, swaps: &Vec<Swap>) -> Result<Output> {
        let edits = swaps.iter().map(|swap| {
            let [path, before, after] = [&swap.path, &swap.before, &swap.after].map(|text| quote(text));
            // The copy is exact where a swap is not: another context may have named the new endpoint all along.
            format!("if [ -e \"$aside\"{path} ]; then if [ \"$(grep -v server: {path})\" = \"$(grep -v server: \"$aside\"{path})\" ]; then restore_copy {path}; else swap_line {path} {after} {before}; fi; fi")
        });
        run(cx, edits, swaps).await.map(|()| Output::new(format!("restored {}", paths(swaps))))
    }
}

async fn run(cx: &Writer<'_>, edits: impl Iterator<Item = String>, swaps: &[Swap]) -> Result<()> {
    let lines: Vec<String> = edits.chain(readers(swaps).into_iter().map(restart)).collect();
    cx.change(
        "rewriting the kubeconfigs",
        cx.script(&[crate::layout::paths::FUNCTIONS, SWAP, &lines.join("\n")].concat(), &[]),
    )
    .await
    .map(drop)
}
