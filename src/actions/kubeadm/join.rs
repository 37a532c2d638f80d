//! `kubeadm.join`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::{Action, Reversible, Scope};
use crate::decide::node::customizations::copied_proxy;
use crate::decide::node::identity::MatchesHost;
use crate::formats::kubeconfig::Kubeconfig;
use crate::layout::etcd::EtcdDeployment;
use crate::layout::kubespray::ETCD_ENV_FILE;
use crate::layout::paths::ROOT_KUBECONFIG;
use crate::model::duration::HumanDuration;
use crate::model::fault::{FaultKind, Result};
use crate::model::impact::Impact;
use crate::model::name::{HostName, NodeName};
use crate::model::work::{Change, Effect, Voters};
use crate::operations::context::{Reader, Writer};
use crate::operations::join::copied_files::CopiedFiles;
use crate::operations::join::etcd_certificates::{self, CertificatePurpose, Issuer};
use crate::operations::join::ignored_checks;
use crate::operations::join::joining_node::{Extra, JoiningNode, require_blank};
use crate::operations::join::local_proxy;
use crate::operations::join::node_object::{forget_node, mark_rebuilt};
use crate::operations::join::pki::{begin_join, shared_files};
use crate::operations::join::preparation::{NodeRole, Preparation};
use crate::operations::join::staging_dir::StagingDir;
use crate::operations::live_output;
use crate::operations::output::{Finding, Output};
use crate::operations::reset::{self, ResetPart};
use crate::operations::{bootstrap_token, etcd_member};
use crate::shell::{Script, script};

/// Joins a blank host as a control-plane node, verifying the CA, then revokes the token. It skips kubeadm's
/// ExternalEtcdVersion check, Swap before 1.23, and SystemVerification where cgroup v1 is allowed on 1.35 or later. The
/// host gets a healthy peer's manifests with its own name and address, the files they refer to, and everything from
/// `kubeadm.prepare`. Only a failed join is undone.
#[derive(Deserialize, JsonSchema)]
pub struct Join {
    /// The hosts being removed; copied from only as a last resort.
    #[serde(default)]
    replacing: Vec<HostName>,
    /// Omit the control-plane taint.
    #[serde(default)]
    runs_workloads: bool,
    /// kubeadm preflight checks to ignore, comma-separated.
    ignore_checks: Option<String>,
    /// How long the new etcd member may take to catch up; 30m by default.
    learner_timeout: Option<HumanDuration>,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// The Node's name.
    node: NodeName,
    /// kubeadm's output.
    stdout: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct JoinState {
    token_id: String,
    name: NodeName,
    address: String,
    #[serde(rename = "dowry")]
    copied_files: CopiedFiles,
    /// Where its certificate for an etcd service goes.
    etcd_certificates: Option<String>,
    /// Whether the join adds a member too.
    is_stacked: bool,
}

impl Action for Join {
    const NAME: &str = "kubeadm.join";
    const SCOPE: Scope = Scope::Node;
    const EFFECT: Effect = Effect::Commits;
    const IMPACT: Impact = Impact::JoinsControlPlane;
    type Outputs = Outputs;
    type Memo = JoinState;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<JoinState, Outputs>> {
        let host = &cx.host()?.name;
        let (joining, membership) =
            futures::try_join!(JoiningNode::look(cx, host, &self.replacing), cx.cluster.membership())?;
        let facts = cx.cluster.facts(host).await?;
        let is_stacked = membership.topology.is_stacked();
        if membership.api_hosts.contains(host) && cx.cluster.node(host).await?.is_some() {
            return Ok(Finding::settled(format!("{host} is already a control-plane node")));
        }
        let (preparation, copied_files) = futures::try_join!(
            Preparation::look(cx, host, &joining, NodeRole::ControlPlane, &self.replacing),
            CopiedFiles::look(cx, host, &joining.donor)
        )?;
        let JoiningNode { name, address, preflight, donor, donor_facts, .. } = joining;
        // The undo resets the host, so it must have had nothing to lose.
        let is_members = |path: &String| path == ETCD_ENV_FILE || path.starts_with(facts.etcd_dir());
        let leftovers = Vec::from_iter(preflight.leftovers.into_iter().filter(|path| is_stacked || !is_members(path)));
        require_blank(host, &leftovers)?;
        let voters = is_stacked.then(|| Voters { before: membership.voters(), after: membership.voters() + 1 });
        let etcd_certificates = donor_facts.service_certificates().map(str::to_owned);
        let proxy_files = copied_proxy(&donor_facts).map(|proxy| proxy.files()).unwrap_or_default();
        let files: String =
            copied_files.files.iter().chain(&proxy_files).map(|path| format!("\ncopy {path}")).collect();
        let change = Change::new(format!(
            "join as {name} at {address}, with the CA, keys and manifests of {donor}, a healthy control-plane \
             node{files}"
        ));
        let notes = preparation.plan.kubelet_args.iter().map(|(name, value)| format!("kubelet gets --{name}={value}"));
        Ok(Finding::Needed(
            Change { voters, notes: notes.collect(), ..change },
            JoinState {
                token_id: bootstrap_token::new_id(),
                name,
                address,
                copied_files,
                etcd_certificates,
                is_stacked,
            },
        ))
    }

    async fn apply(&self, cx: &Writer<'_>, state: &JoinState) -> Result<Output<Outputs>> {
        let host = &cx.host()?.name;
        // After a crash the joining node may look like a control plane already.
        let others = [&self.replacing[..], std::slice::from_ref(host)].concat();
        let joining = JoiningNode::look(cx, host, &others).await?;
        let joining = JoiningNode { name: state.name.clone(), address: state.address.clone(), ..joining };
        let mut install = begin_join(&joining.donor_facts);
        if cx.cluster.membership().await?.deployment == EtcdDeployment::Systemd {
            install = install.then(etcd_client(cx, &joining, &others).await?);
        }
        let donor = cx.cluster.fleet.host(&joining.donor)?;
        let (place_copies, preparation, donors_kubeconfig, shared) = futures::try_join!(
            state.copied_files.send(cx, &joining),
            Preparation::look(cx, host, &joining, NodeRole::ControlPlane, &others),
            donor.read(ROOT_KUBECONFIG),
            shared_files(cx, &joining, state.is_stacked)
        )?;
        install = install.then(place_copies).then(preparation.send(cx).await?);
        preparation.send_patch(cx).await?;
        let has_root_kubeconfig =
            donors_kubeconfig.is_some_and(|text| Kubeconfig::parse(&text).ca() == joining.donor_facts.ca);
        let names = shared.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(" ");
        let learner_timeout = state.is_stacked.then_some(self.learner_timeout.unwrap_or(etcd_member::LEARNER_TIMEOUT));
        let kubelet_args = &preparation.plan.kubelet_args;
        let extra = Extra::Join { kubelet_args, runs_workloads: self.runs_workloads, learner_timeout };
        let named = self.ignore_checks.as_deref();
        let ignored = ignored_checks::for_join(cx, host, &joining, NodeRole::ControlPlane, &others, named).await?;
        let config = joining.configure(cx, &state.token_id, extra, &ignored).await?;
        let mut join = script!(
            "scripts/join.sh" for joining.donor_facts,
            SHARED_FILES = names,
            DISCOVERY_FILE = config.discovery_path,
            PATCHES_FLAG = config.patches_flag,
            LEARNER_SECONDS = learner_timeout.map_or(0, |timeout| timeout.0.as_secs()),
            ROOT_KUBECONFIG = has_root_kubeconfig.then_some(ROOT_KUBECONFIG)
        );
        for (index, (_, content)) in shared.into_iter().enumerate() {
            join = join.env(format!("RUNBOOK_PKI_{index}"), content);
        }
        let proxy_files = copied_proxy(&joining.donor_facts).map(|proxy| proxy.files()).unwrap_or_default();
        let [before, after] = local_proxy::scripts(cx, &joining.donor, &proxy_files).await?;
        let join = before.then(join).then(after);
        cx.say("kubeadm is joining: certificates, static pods, then the node");
        let joined = live_output::change(cx, "kubeadm join", config.give_to(install.then(join))).await;
        let log = match joined {
            Ok(log) => log,
            Err(fault) => return bootstrap_token::revoke_after(cx, &state.token_id, Err(fault)).await,
        };
        // A failure from here on must not cost the cluster its new voter.
        let follow_up = match cx.wait(60, async || self.tidy_up(cx, state).await).await {
            Err(fault) if fault.kind == FaultKind::LinkLost => return Err(fault),
            tidied => tidied.err().map(|fault| {
                format!(
                    "The cleanup after the join failed ({fault}). To revoke the join token, run on a \
                     control-plane node:\n  sudo kubeadm token delete {}",
                    state.token_id
                )
            }),
        };
        let summary =
            format!("{host} has joined{}", if follow_up.is_none() { ", and its token is revoked" } else { "" });
        Ok(Output::new(summary)
            .with(Outputs { node: state.name.clone(), stdout: log })
            .leaving(follow_up)
            .leaving(preparation.follow_ups()))
    }
}

impl Join {
    async fn tidy_up(&self, cx: &Writer<'_>, state: &JoinState) -> Result<()> {
        StagingDir::clear(cx).await?;
        bootstrap_token::revoke(cx, &state.token_id).await?;
        if self.replacing.contains(&cx.host()?.name) {
            mark_rebuilt(cx, &state.name).await?;
        }
        Ok(())
    }
}

/// Sends the API server's certificate for an etcd service, and gives the script that puts it in place.
async fn etcd_client(cx: &Writer<'_>, joining: &JoiningNode, others: &[HostName]) -> Result<Script> {
    let host = &cx.host()?.name;
    let issuer = Issuer::find(cx, others).await?;
    let config = cx.cluster.configuration().await?;
    let install = issuer.send(cx, joining, CertificatePurpose::ApiServer).await?;
    Ok(install.then(etcd_certificates::link_configured(&config, host)))
}

impl Reversible for Join {
    async fn undo(&self, cx: &Writer<'_>, state: &JoinState) -> Result<Output> {
        bootstrap_token::revoke(cx, &state.token_id).await?;
        // The member goes first: stopping a voter could cost the quorum that its removal needs.
        for entry in cx
            .cluster
            .membership()
            .await?
            .members
            .iter()
            .filter(|entry| state.is_stacked && entry.member.addresses().contains(&state.address))
        {
            etcd_member::remove(cx, entry.member.id).await?;
        }
        StagingDir::clear(cx).await?;
        let parts = if state.is_stacked { &[ResetPart::Etcd, ResetPart::Node][..] } else { &[ResetPart::Node] };
        let certificates = etcd_certificates::set_aside(state.etcd_certificates.as_deref(), "node-");
        let kept = reset::undo_join(cx, certificates.then(state.copied_files.remove()), parts).await?;
        forget_node(cx, &state.name, &state.address).await?;
        Ok(Output::new(format!("removed {} from the cluster and reset it; its files are in {kept}", state.name)))
    }
}
