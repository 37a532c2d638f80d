//! `kubeadm.repoint_host`

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::context::{Reader, Writer};
use crate::actions::{Action, Reversible};
use crate::cluster::address::Address;
use crate::cluster::facts::read_sections;
use crate::cluster::manifest;
use crate::cluster::repoint::{self, Redirect};
use crate::model::fault::Result;
use crate::model::shell::quote;
use crate::model::work::{Change, Diff, Finding, Output};
use crate::transport::host::Host;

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
}

/// `stale`, and each server name in the kubeconfigs that leads only to it, as seen from `via`.
pub async fn with_aliases<'a>(
    via: &Host,
    stale: &[String],
    kubeconfigs: impl IntoIterator<Item = &'a str>,
) -> Result<Vec<String>> {
    let mut all = stale.to_vec();
    for name in kubeconfigs.into_iter().flat_map(repoint::servers).map(|server| server.host).collect::<BTreeSet<_>>() {
        let addresses = super::endpoint::resolve(via, &name).await?;
        all.extend((!addresses.is_empty() && addresses.iter().all(|address| stale.contains(address))).then_some(name));
    }
    Ok(all)
}

/// The component that reads a kubeconfig only when it starts, and the command that restarts it.
fn reader_of(path: &str) -> Option<(&'static str, &'static str)> {
    match path.rsplit('/').next()? {
        "kubelet.conf" | "kubeconfig" => Some(("kubelet", "systemctl try-restart kubelet")),
        "controller-manager.conf" => Some(("kube-controller-manager", "restart_pod kube-controller-manager")),
        "scheduler.conf" => Some(("kube-scheduler", "restart_pod kube-scheduler")),
        _ => None,
    }
}

fn readers(swaps: &[Swap]) -> BTreeMap<&'static str, &'static str> {
    swaps.iter().filter_map(|swap| reader_of(&swap.path)).collect()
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
                diffs.push(Diff { target: path.clone(), unified: format!("-{before}\n+{after}\n") });
                swaps.push(Swap { path: path.clone(), before: before.to_owned(), after });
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
    let lines: Vec<String> = edits.chain(readers(swaps).values().map(|restart| (*restart).to_owned())).collect();
    cx.change("rewriting the kubeconfigs", cx.script(&[manifest::FUNCTIONS, SWAP, &lines.join("\n")].concat(), &[]))
        .await
        .map(drop)
}
