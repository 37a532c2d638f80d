//! Resets a host, and keeps its data and keys in the run's directory there.

use super::context::{Reader, Writer, require};
use super::control_plane;
use super::join::preparation;
use crate::layout::facts::host::HostFacts;
use crate::model::fault::Result;
use crate::transport::host::Command;

/// Data on a disk of its own is copied, not renamed, when it is set aside.
pub async fn require_room(cx: &Reader<'_>, host: &str, facts: &HostFacts) -> Result<()> {
    const SHORTFALL_KIB: &str = r#"while [ ! -d "$state" ]; do state=$(dirname "$state"); done
        [ -d "$data" ] && [ "$(stat -Lc %d "$state")" != "$(stat -Lc %d "$data")" ] || exit 0
        echo $(($(du -skH "$data" | cut -f1) - $(df -Pk "$state" | awk 'NR == 2 { print $4 }')))"#;
    let (data, machine) = (facts.etcd_dir(), cx.cluster.fleet.host(host)?);
    let short = machine
        .probe(&Command::script(&(machine.state_dir() + SHORTFALL_KIB), &[("data", data)]))
        .await?
        .stdout
        .trim()
        .parse::<i64>()
        .unwrap_or(0);
    require(short <= 0, || format!("{host} lacks {} MiB to set {data} aside", short / 1024 + 1))
        .map_err(|fault| fault.hint("free that much, or point `runbook_host_dir` at a larger disk"))
}

#[derive(Clone, Copy)]
pub enum ResetPart {
    Etcd,
    Node,
}

/// Makes a host blank again that was so before a join. `first` is shell code for the same job.
pub async fn undo_join(cx: &Writer<'_>, first: &str, parts: &[ResetPart]) -> Result<String> {
    reset(cx, first, parts, &[preparation::FUNCTIONS, "undo_preparation\ndelete_keys_of_join\n"].concat()).await
}

/// `first` and `last` are shell code for the same job. Gives the directory that holds what was set aside.
pub async fn reset(cx: &Writer<'_>, first: &str, parts: &[ResetPart], last: &str) -> Result<String> {
    let host = &cx.host()?.name;
    cx.cluster.forget(host).await;
    let facts = cx.cluster.facts(host).await?;
    let variables = [
        ("pki", &*facts.pki_dir),
        ("runtime", facts.kubelet_flags.get("container-runtime-endpoint").unwrap_or_default()),
    ];
    let calls = parts.iter().map(|part| match part {
        ResetPart::Etcd => "reset_etcd\n",
        ResetPart::Node => "reset_node\n",
    });
    let script: String = [first, include_str!("../actions/kubeadm/scripts/reset.sh")]
        .into_iter()
        .chain(calls)
        .chain([last, r#"printf %s "$aside""#])
        .collect();
    cx.change("the reset", control_plane::script(cx, &script, &variables).await?).await
}
