//! `kubeadm.join_worker`

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::join::{LINK_PKI, forget_node};
use super::newcomer::{Extra, Newcomer, require_blank};
use super::reset::{self, Part};
use super::token;
use crate::actions::context::{Reader, Writer};
use crate::actions::kubespray::kubelet_files;
use crate::actions::{Action, Reversible};
use crate::cluster::facts::{HostFacts, KUBEADM_PKI};
use crate::cluster::repoint;
use crate::model::fault::{Fault, Result};
use crate::model::shell::{quote, with_variables};
use crate::model::work::{Change, Finding, Output};

/// Each manifest of a proxy to the API servers, with its configuration.
const PROXIES: [[&str; 2]; 2] = [
    ["/etc/nginx/nginx.conf", "/etc/kubernetes/manifests/nginx-proxy.yml"],
    ["/etc/haproxy/haproxy.cfg", "/etc/kubernetes/manifests/haproxy.yml"],
];
const KUBELET_CONF: &str = "/etc/kubernetes/kubelet.conf";

/// Joins a blank host as a worker, verifying the CA. Its token is revoked afterwards. On Kubespray it gets another worker's
/// kubelet settings and proxy. A join that fails is taken out again; one that has succeeded is never undone.
#[derive(Deserialize, JsonSchema)]
pub struct JoinWorker {}

#[derive(Serialize, Deserialize)]
pub struct Arrival {
    token_id: String,
    name: String,
    address: String,
    /// The worker whose files it gets, and their paths.
    model: Option<(String, Vec<String>)>,
}

/// On Kubespray, a worker to copy.
pub async fn model(cx: &Reader<'_>, host: &str, donor: &HostFacts) -> Result<Option<(String, Vec<String>)>> {
    if donor.pki_dir == KUBEADM_PKI {
        return Ok(None);
    }
    let is_worker = |(other, facts): &(String, Arc<HostFacts>)| {
        other != host && facts.api.is_none() && facts.kubelet_is_active && facts.kubelet_ca == donor.kubelet_ca
    };
    let (worker, _) = cx.cluster.reachable(cx.cluster.hosts()).await.into_iter().find(is_worker).ok_or_else(|| {
        Fault::new("this is Kubespray's layout, and no worker is there to copy")
            .hint("add the first with Kubespray's scale.yml")
    })?;
    let present = cx.cluster.hashes(&worker, &[&kubelet_files::PATHS[..], &PROXIES.concat()].concat()).await?;
    let proxy = PROXIES.into_iter().filter(|[_, manifest]| present.contains_key(*manifest)).flatten();
    let paths = kubelet_files::PATHS.into_iter().chain(proxy).filter(|path| present.contains_key(*path));
    Ok(Some((worker, paths.map(str::to_owned).collect())))
}

impl Arrival {
    /// Shell code for before the join and for after it: kubeadm wants the folder of manifests empty.
    async fn likeness(&self, cx: &Reader<'_>) -> Result<[String; 2]> {
        let (Some((worker, paths)), [mut before, mut after]) = (&self.model, [String::new(), String::new()]) else {
            return Ok(Default::default());
        };
        let worker = cx.cluster.fleet.host(worker)?;
        for path in paths {
            let text = worker.read(path).await?.unwrap_or_default();
            let (script, text, mode) = match kubelet_files::PATHS.contains(&path.as_str()) {
                true => (&mut before, kubelet_files::adapted(&text, &self.name, &self.address), 600),
                false => (&mut after, text, 644),
            };
            let (path, text) = (quote(path), quote(&text));
            *script += &format!(
                "mkdir -p $(dirname {path}); set_aside {path}; printf %s {text} | replace_content {path} {mode}\n"
            );
        }
        let servers = repoint::servers(&worker.read(KUBELET_CONF).await?.unwrap_or_default());
        if let Some(proxy) = servers.first().filter(|server| server.is_loopback()) {
            let edit = quote(&format!("s|server: .*|server: {}|", proxy.url()));
            after += &format!("sed -i {edit} {KUBELET_CONF}; systemctl restart kubelet\n");
        }
        Ok([before, after])
    }
}

impl Action for JoinWorker {
    type Memo = Arrival;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Arrival>> {
        let host = &cx.host()?.name;
        let Newcomer { name, address, candidate, donor_facts, .. } = Newcomer::look(cx, host, &[]).await?;
        // The undo resets the host, so it must have had nothing to lose.
        require_blank(host, &candidate.leftovers)?;
        let model = model(cx, host, &donor_facts).await?;
        let files = model
            .iter()
            .flat_map(|(worker, paths)| paths.iter().map(move |path| format!("\nbring {path} from {worker}")));
        let change = Change::new(format!("join as the worker {name} at {address}{}", files.collect::<String>()));
        Ok(Finding::Needed(change, Arrival { token_id: token::new_id(), name, address, model }))
    }

    async fn apply(&self, cx: &Writer<'_>, arrival: &Arrival) -> Result<Output> {
        let host = &cx.host()?.name;
        let newcomer = Newcomer::look(cx, host, &[]).await?;
        let newcomer = Newcomer { name: arrival.name.clone(), address: arrival.address.clone(), ..newcomer };
        let [before, after] = arrival.likeness(cx).await?;
        let script =
            format!("{LINK_PKI}{before}systemctl -q enable kubelet\nkubeadm join --config \"$config\"\n{after}");
        let script = with_variables(&[("pki", &newcomer.donor_facts.pki_dir), ("usual", KUBEADM_PKI)], &script);
        let command = newcomer.command(cx, &arrival.token_id, &script, Extra::Worker).await?;
        let joined = cx.change("kubeadm join", command).await;
        cx.cluster.forget(host).await;
        let log = token::revoke_after(cx, &arrival.token_id, joined).await?;
        Ok(Output::new(format!("{host} has joined, and its token is revoked"))
            .with("node", &arrival.name)
            .with("stdout", log))
    }
}

impl Reversible for JoinWorker {
    async fn undo(&self, cx: &Writer<'_>, arrival: &Arrival) -> Result<Output> {
        token::revoke(cx, &arrival.token_id).await?;
        let kept = reset::reset(cx, "", &[Part::Node]).await?;
        forget_node(cx, &arrival.name, &arrival.address).await?;
        Ok(Output::new(format!("{} is out of the cluster and blank again; its files are in {kept}", arrival.name)))
    }
}
