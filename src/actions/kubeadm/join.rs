//! `kubeadm.join`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::dowry::{self, Dowry};
use super::newcomer::{Extra, Newcomer, REBUILT};
use super::{reset, token};
use crate::actions::context::{Reader, Writer, require};
use crate::actions::etcd::member_remove;
use crate::actions::{Action, Reversible};
use crate::cluster::facts::KUBERNETES_DIR;
use crate::cluster::identity::Claim;
use crate::cluster::nodes::node_path;
use crate::model::fault::{Fault, FaultKind, Result};
use crate::model::shell::with_variables;
use crate::model::text;
use crate::model::work::{Change, Finding, Output, Voters};
use crate::transport::kube::{PatchKind, Write};

/// What all control planes share. It goes from the donor's disk to the newcomer's through memory, never through the API.
const SHARED: [&str; 8] =
    ["ca.crt", "ca.key", "sa.key", "sa.pub", "front-proxy-ca.crt", "front-proxy-ca.key", "etcd/ca.crt", "etcd/ca.key"];

const JOIN: &str = r#"mkdir -p "$pki/etcd"; index=0
for name in $shared; do
  eval "content=\$RUNBOOK_PKI_$index"; unset "RUNBOOK_PKI_$index"; index=$((index + 1))
  case $name in *.crt) mode=644 ;; *) mode=600 ;; esac
  printf %s "$content" | replace_content "$pki/$name" $mode
done
systemctl -q enable kubelet
kubeadm join --config "$config" ${option:+"$option"}"#;

/// Joins a blank host as a control plane, verifying the CA and ignoring no preflight error. Its token is revoked afterwards.
/// It gets a healthy member's manifests, with its own name and address, and the files that they name.
/// A join that fails is taken out again; one that has succeeded is never undone.
#[derive(Deserialize, JsonSchema)]
pub struct Join {
    /// The hosts that leave, which are the last choice as the donor.
    #[serde(default)]
    replacing: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Arrival {
    token_id: String,
    name: String,
    address: String,
    dowry: Dowry,
}

impl Action for Join {
    type Memo = Arrival;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Arrival>> {
        let host = &cx.host()?.name;
        let (Newcomer { name, address, candidate, donor, .. }, membership) =
            futures::try_join!(Newcomer::look(cx, host, &self.replacing), cx.cluster.membership())?;
        if membership.seat_of(host).is_some_and(|seat| seat.status.is_ok()) {
            return Ok(Finding::settled(format!("{host} is a control plane")));
        }
        // The undo resets the host, so it must have had nothing to lose.
        require(candidate.leftovers.is_empty(), || {
            format!("{host} is not blank: {}", text::list_some(&candidate.leftovers, 5))
        })
        .map_err(|fault| fault.hint("reset it first"))?;
        let voters = Some(Voters { before: membership.voters(), after: membership.voters() + 1 });
        let dowry = Dowry::look(cx, host, &donor).await?;
        let files: String = dowry.files.iter().map(|path| format!("\nbring {path}")).collect();
        let change = Change::new(format!(
            "join as {name} at {address}, with the CA, keys and manifests of {donor}, a healthy member{files}"
        ));
        Ok(Finding::Needed(Change { voters, ..change }, Arrival { token_id: token::new_id(), name, address, dowry }))
    }

    async fn apply(&self, cx: &Writer<'_>, arrival: &Arrival) -> Result<Output> {
        let host = &cx.host()?.name;
        let newcomer = Newcomer::look(cx, host, &self.replacing).await?;
        let newcomer = Newcomer { name: arrival.name.clone(), address: arrival.address.clone(), ..newcomer };
        let install = arrival.dowry.send(cx, &newcomer.donor, (&arrival.name, &arrival.address)).await?;
        let (sent, pki, shared) = (dowry::folder(cx), format!("{KUBERNETES_DIR}/pki"), SHARED.join(" "));
        let script = with_variables(&[("pki", &pki), ("shared", &shared)], &(install + JOIN));
        let patches = format!("{sent}/patches");
        let mut command = newcomer.command(cx, &arrival.token_id, &script, Extra::PatchesIn(&patches)).await?;
        for (index, content) in shared_files(cx, &newcomer.donor).await?.into_iter().enumerate() {
            command.env.insert(format!("RUNBOOK_PKI_{index}"), content);
        }
        (cx.say)("kubeadm is joining: certificates, static pods, then etcd");
        let joined = cx.change("kubeadm join", command).await;
        cx.cluster.forget(host).await;
        let log = match joined {
            Ok(log) => log,
            Err(fault) => return token::revoke_after(cx, &arrival.token_id, Err(fault)).await,
        };
        // A failure from here on must not cost the cluster its new voter.
        let chore = match cx.wait(60, async || self.tidy_up(cx, arrival).await).await {
            Err(fault) if fault.kind == FaultKind::LinkLost => return Err(fault),
            tidied => tidied
                .err()
                .map(|fault| format!("Revoke the token with `kubeadm token delete {}` ({fault})", arrival.token_id)),
        };
        let summary = format!("{host} has joined{}", if chore.is_none() { ", and its token is revoked" } else { "" });
        Ok(Output::new(summary).with("node", &arrival.name).with("stdout", log).leaving(chore))
    }
}

impl Join {
    async fn tidy_up(&self, cx: &Writer<'_>, arrival: &Arrival) -> Result<()> {
        Dowry::clear(cx).await?;
        token::revoke(cx, &arrival.token_id).await?;
        if self.replacing.contains(&cx.host()?.name) {
            let mark = json!({"metadata": {"annotations": {REBUILT: cx.job.run}}});
            cx.write(&node_path(&arrival.name), Write::Patch(PatchKind::Merge, &mark)).await?.ok()?;
        }
        Ok(())
    }
}

pub async fn shared_files(cx: &Reader<'_>, donor: &str) -> Result<Vec<String>> {
    let host = cx.cluster.fleet.host(donor)?;
    let read = async |name: &&str| {
        let path = format!("{KUBERNETES_DIR}/pki/{name}");
        host.read(&path).await?.ok_or_else(|| {
            Fault::new(format!("{donor} has no {path}")).hint("a cluster with an external CA is not supported")
        })
    };
    futures::future::try_join_all(SHARED.iter().map(read)).await
}

impl Reversible for Join {
    async fn undo(&self, cx: &Writer<'_>, arrival: &Arrival) -> Result<Output> {
        token::revoke(cx, &arrival.token_id).await?;
        // The member goes first: stopping a voter could cost the quorum that its removal needs.
        for seat in cx
            .cluster
            .membership()
            .await?
            .seats
            .iter()
            .filter(|seat| seat.member.addresses().contains(&arrival.address))
        {
            member_remove::remove(cx, seat.member.id).await?;
        }
        Dowry::clear(cx).await?;
        let kept = reset::reset(cx, &arrival.dowry.withdraw()).await?;
        if cx
            .cluster
            .nodes()
            .await?
            .iter()
            .any(|node| node.name() == arrival.name && node.addresses().contains(&arrival.address))
        {
            cx.delete(&node_path(&arrival.name), &json!({})).await?;
        }
        Ok(Output::new(format!("{} is out of the cluster and blank again; its files are in {kept}", arrival.name)))
    }
}
