//! `kubeadm.reset`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::Action;
use crate::actions::context::{Reader, Writer, require};
use crate::actions::kubespray::certificates;
use crate::cluster::facts::HostFacts;
use crate::cluster::manifest;
use crate::model::fault::Result;
use crate::model::work::{Change, Finding, Output};
use crate::transport::host::Command;

/// Sets a node's etcd data, PKI and kubeconfigs aside on it, then runs `kubeadm reset`. It refuses while the host is an etcd member.
#[derive(Deserialize, JsonSchema)]
pub struct Reset {}

impl Action for Reset {
    type Memo = ();

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<()>> {
        let host = &cx.host()?.name;
        cx.cluster.forget(host).await;
        Ok(match cx.cluster.facts(host).await?.is_blank() {
            true => Finding::settled(format!("{host} is blank")),
            false if cx.cluster.is_foreign(host).await? => Finding::Settled(
                Output::new("left alone")
                    .leaving([format!("Look at {host}: it holds the CA of another cluster, and was not reset")]),
            ),
            false => Finding::Needed(Change::new("set its etcd data, keys and kubeconfigs aside, and reset it"), ()),
        })
    }

    async fn apply(&self, cx: &Writer<'_>, (): &()) -> Result<Output> {
        let host = &cx.host()?.name;
        require(cx.cluster.membership().await?.seat_of(host).is_none(), || format!("{host} is still an etcd member"))
            .map_err(|fault| fault.hint("remove it first, with `etcd.member_remove`"))?;
        let certificates = certificates::withdraw(cx.cluster.facts(host).await?.service_certificates(), "");
        let kept = reset(cx, &certificates, &[Part::Etcd, Part::Node]).await?;
        let chore = format!("Delete {kept} on {host} once you no longer need it: it holds its keys, and any etcd data");
        Ok(Output::new(format!("reset; its data is in {kept}")).with("path", kept).leaving([chore]))
    }
}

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
pub enum Part {
    Etcd,
    Node,
}

/// Runs the shell code `first` in the same job. Gives the folder that holds what was set aside.
pub async fn reset(cx: &Writer<'_>, first: &str, parts: &[Part]) -> Result<String> {
    let host = &cx.host()?.name;
    cx.cluster.forget(host).await;
    let facts = cx.cluster.facts(host).await?;
    let variables = [
        ("etcd_dir", facts.etcd_dir()),
        ("pki", &facts.pki_dir),
        ("runtime", facts.kubelet_flags.get("container-runtime-endpoint").unwrap_or_default()),
    ];
    let calls = parts.iter().map(|part| match part {
        Part::Etcd => "reset_etcd\n",
        Part::Node => "reset_node\n",
    });
    let functions = [manifest::FUNCTIONS, first, include_str!("scripts/reset.sh")];
    let script: String = functions.into_iter().chain(calls).chain([r#"printf %s "$aside""#]).collect();
    let done = cx.change("the reset", cx.script(&script, &variables)).await;
    cx.cluster.forget(host).await;
    done
}
