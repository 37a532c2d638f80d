//! `kubeadm.reset`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::Action;
use crate::actions::context::{Reader, Writer, require};
use crate::actions::host::static_pod;
use crate::cluster::facts::DEFAULT_ETCD_DIR;
use crate::model::fault::Result;
use crate::model::work::{Change, Finding, Output};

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
            false => {
                Finding::Needed(Change::new("set its etcd data, PKI and kubeconfigs aside, then run kubeadm reset"), ())
            }
        })
    }

    async fn apply(&self, cx: &Writer<'_>, (): &()) -> Result<Output> {
        let host = &cx.host()?.name;
        require(cx.cluster.membership().await?.seat_of(host).is_none(), || format!("{host} is still an etcd member"))
            .map_err(|fault| fault.hint("remove it first, with `etcd.member_remove`"))?;
        let kept = reset(cx).await?;
        let chore =
            format!("Delete {kept} on {host} once you no longer need it: it holds the cluster's keys and etcd data");
        Ok(Output::new(format!("reset; its data is in {kept}")).with("path", kept).leaving([chore]))
    }
}

/// Gives the folder that holds what was set aside.
pub async fn reset(cx: &Writer<'_>) -> Result<String> {
    let host = &cx.host()?.name;
    cx.cluster.forget(host).await;
    let facts = cx.cluster.facts(host).await?;
    let etcd_dir = facts.etcd.as_ref().map_or(DEFAULT_ETCD_DIR, |etcd| &etcd.data_dir);
    let variables = [
        ("etcd_dir", etcd_dir),
        ("runtime", facts.kubelet_flags.get("container-runtime-endpoint").unwrap_or_default()),
    ];
    let done = cx
        .change(
            "kubeadm reset",
            cx.script(&[static_pod::FUNCTIONS, include_str!("scripts/reset.sh")].concat(), &variables),
        )
        .await;
    cx.cluster.forget(host).await;
    done
}
