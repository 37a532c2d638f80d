//! `kubeadm.join_worker`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::{Action, Reversible, Scope};
use crate::formats::address::Address;
use crate::formats::kubeconfig::Kubeconfig;
use crate::layout::kubespray::local_proxy::PROXY_FILES;
use crate::layout::paths::KUBELET_KUBECONFIG;
use crate::model::fault::Result;
use crate::model::impact::Impact;
use crate::model::name::{HostName, NodeName};
use crate::model::work::{Change, Effect};
use crate::operations::bootstrap_token;
use crate::operations::context::{Reader, Writer};
use crate::operations::join::ignored_checks;
use crate::operations::join::joining_node::{Extra, JoiningNode, require_blank};
use crate::operations::join::local_proxy;
use crate::operations::join::node_object::forget_node;
use crate::operations::join::pki::begin_join;
use crate::operations::join::preparation::{NodeRole, Preparation};
use crate::operations::join::staging_dir::StagingDir;
use crate::operations::live_output;
use crate::operations::output::{Finding, Output};
use crate::operations::reset::{self, ResetPart};
use crate::shell::{Script, one_liner, script};

/// Joins a blank host as a worker, verifying the CA, then revokes the token. The host gets a peer's kubelet unit and
/// settings, CNI files, sysctls, kernel modules and, on Kubespray, API proxy. Only a failed join is undone.
#[derive(Deserialize, JsonSchema)]
pub struct JoinWorker {
    /// kubeadm preflight checks to ignore, comma-separated.
    ignore_checks: Option<String>,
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
    /// The worker whose proxy it gets, and the paths of that.
    model: Option<(HostName, Vec<String>)>,
}

impl JoinState {
    /// The scripts for before the join and for after it.
    async fn proxy_scripts(&self, cx: &Reader<'_>) -> Result<[Script; 2]> {
        let Some((worker, paths)) = &self.model else { return Ok(Default::default()) };
        let mut paths = paths.clone();
        paths.retain(|path| PROXY_FILES.concat().contains(&path.as_str()));
        let [before, mut after] = local_proxy::scripts(cx, worker, &paths).await?;
        let text = cx.cluster.fleet.host(worker)?.read(KUBELET_KUBECONFIG).await?.unwrap_or_default();
        let kubeconfig = Kubeconfig::parse(&text);
        if let Some(proxy) = kubeconfig.server().and_then(|url| Address::parse(url).ok()).filter(Address::is_loopback) {
            after = after.then(script!("scripts/use-local-proxy.sh", URL = proxy.url()));
        }
        Ok([before, after])
    }
}

impl Action for JoinWorker {
    const NAME: &str = "kubeadm.join_worker";
    const SCOPE: Scope = Scope::Node;
    const EFFECT: Effect = Effect::Commits;
    const IMPACT: Impact = Impact::None;
    type Outputs = Outputs;
    type Memo = JoinState;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<JoinState, Outputs>> {
        let host = &cx.host()?.name;
        let joining = JoiningNode::look(cx, host, &[]).await?;
        let preparation = Preparation::look(cx, host, &joining, NodeRole::Worker, &[]).await?;
        let JoiningNode { name, address, preflight, donor_facts, .. } = joining;
        // The undo resets the host, so it must have had nothing to lose.
        require_blank(host, &preflight.leftovers)?;
        let model = local_proxy::worker_model(cx, host, &donor_facts).await?;
        let files = model
            .iter()
            .flat_map(|(worker, paths)| paths.iter().map(move |path| format!("\ncopy {path} from {worker}")));
        let lines = preparation.lines() + &files.collect::<String>();
        let mut change =
            Change::new(format!("join as the worker {name} at {address}, set up like {}{lines}", preparation.peer));
        change
            .notes
            .extend(preparation.plan.kubelet_args.iter().map(|(name, value)| format!("kubelet gets --{name}={value}")));
        Ok(Finding::Needed(change, JoinState { token_id: bootstrap_token::new_id(), name, address, model }))
    }

    async fn apply(&self, cx: &Writer<'_>, state: &JoinState) -> Result<Output<Outputs>> {
        let host = &cx.host()?.name;
        let joining = JoiningNode::look(cx, host, &[]).await?;
        let joining = JoiningNode { name: state.name.clone(), address: state.address.clone(), ..joining };
        let [before, after] = state.proxy_scripts(cx).await?;
        let preparation = Preparation::look(cx, host, &joining, NodeRole::Worker, &[]).await?;
        let prepare = begin_join(&joining.donor_facts).then(preparation.send(cx).await?).then(before);
        let has_patches = preparation.send_patch(cx).await?;
        let extra = Extra::Worker { kubelet_args: &preparation.plan.kubelet_args, has_patches };
        let named = self.ignore_checks.as_deref();
        let ignored = ignored_checks::for_join(cx, host, &joining, NodeRole::Worker, &[], named).await?;
        let config = joining.configure(cx, &state.token_id, extra, &ignored).await?;
        let join = one_liner!("enable_kubelet; with_join_config kubeadm join", DISCOVERY_FILE = config.discovery_path);
        let joined = live_output::change(cx, "kubeadm join", config.give_to(prepare.then(join).then(after))).await;
        let log = bootstrap_token::revoke_after(cx, &state.token_id, joined).await?;
        StagingDir::clear(cx).await?;
        Ok(Output::new(format!("{host} has joined, and its token is revoked"))
            .with(Outputs { node: state.name.clone(), stdout: log })
            .leaving(preparation.follow_ups()))
    }
}

impl Reversible for JoinWorker {
    async fn undo(&self, cx: &Writer<'_>, state: &JoinState) -> Result<Output> {
        bootstrap_token::revoke(cx, &state.token_id).await?;
        StagingDir::clear(cx).await?;
        let kept = reset::undo_join(cx, Script::default(), &[ResetPart::Node]).await?;
        forget_node(cx, &state.name, &state.address).await?;
        Ok(Output::new(format!("removed {} from the cluster and reset it; its files are in {kept}", state.name)))
    }
}
