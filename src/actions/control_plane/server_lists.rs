//! `control_plane.server_lists`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::{Action, Reversible, Scope};
use crate::decide::node::kubelet::Kubelet;
use crate::formats::manifest;
use crate::formats::server_lists::ServerListChange;
use crate::layout::facts::host::HostFacts;
use crate::layout::kubespray::local_proxy::LocalProxy;
use crate::layout::kubespray::member_names::Names;
use crate::layout::kubespray::{ETCD_ENV_FILE, etcd_service};
use crate::model::fault::{Fault, Result};
use crate::model::impact::Impact;
use crate::model::name::HostName;
use crate::model::work::{Change, Diff, Effect};
use crate::operations::context::{Reader, Writer, require};
use crate::operations::join::server_urls::NewServerUrls;
use crate::operations::output::{Finding, Output};
use crate::operations::running;
use crate::shell::{Script, one_liner, script};

const ETCD_SERVERS: &str = "etcd-servers";

/// Updates a host's server lists: `--etcd-servers`, an etcd service's initial cluster, and nginx or HAProxy upstreams.
/// A running API server is restarted once another is ready. A cluster's only API server is restarted only to add a
/// member.
#[derive(Deserialize, JsonSchema)]
pub struct ServerLists {
    /// The names and addresses to drop.
    #[serde(default)]
    drop: Vec<String>,
    /// The names of the etcd members to add, by host.
    #[serde(default)]
    #[schemars(with = "std::collections::BTreeMap<String, String>")]
    members: Names,
    /// The hosts of the API servers to add.
    #[serde(default)]
    api_servers: Vec<HostName>,
    /// The cluster is stopped: skip readiness checks.
    #[serde(default)]
    stopped: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum List {
    EtcdServers { api_port: u16 },
    InitialCluster,
    Upstreams { path: String, pod: String, signal: String, port: Option<u16> },
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Edit {
    list: List,
    text: String,
}

impl List {
    fn name(&self) -> &str {
        match self {
            Self::EtcdServers { .. } => "kube-apiserver.yaml",
            Self::InitialCluster => ETCD_ENV_FILE,
            Self::Upstreams { path, .. } => path,
        }
    }

    fn ends_a_process(&self) -> bool {
        match self {
            Self::EtcdServers { .. } => true,
            Self::InitialCluster => false,
            Self::Upstreams { signal, .. } => signal == "TERM",
        }
    }

    /// The file's path, or else the pod whose manifest it is.
    fn file(&self) -> (Option<&str>, &str) {
        match self {
            Self::EtcdServers { .. } => (None, "kube-apiserver"),
            Self::InitialCluster => (None, "etcd"),
            Self::Upstreams { path, pod, .. } => (Some(path), pod),
        }
    }

    /// The script that has the file's reader take a change in.
    fn reload(&self, facts: &HostFacts) -> Script {
        match self {
            Self::EtcdServers { api_port } => script!("scripts/await-new-api-server.sh" for facts, PORT = api_port),
            // etcd reads this list only when it has no data.
            Self::InitialCluster => Script::default(),
            Self::Upstreams { pod, signal, .. } => {
                one_liner!(r#"signal_pod "$SIGNAL" "$POD""# for facts, SIGNAL = signal, POD = pod)
            }
        }
    }
}

impl Edit {
    fn script(&self, facts: &HostFacts) -> Script {
        let (file, pod) = self.list.file();
        script!("scripts/write-list.sh" for facts, FILE = file, POD = pod, TEXT = self.text)
            .then(self.list.reload(facts))
    }

    fn undo_script(&self, facts: &HostFacts) -> Script {
        let (file, pod) = self.list.file();
        let restore = one_liner!(r#"restore_copy "${FILE:-$(manifest_of "$POD")}""# for facts, FILE = file, POD = pod);
        restore.then(self.list.reload(facts))
    }
}

impl ServerLists {
    fn list_change<'a>(&'a self, add: &'a [String]) -> ServerListChange<'a> {
        ServerListChange { drop: &self.drop, add }
    }

    fn etcd_servers(&self, host: &HostName, facts: &HostFacts, add: &[String]) -> Result<Option<(Edit, String)>> {
        let Some(api) = &facts.api else { return Ok(None) };
        let listed = api.flags.get(ETCD_SERVERS).unwrap_or_default();
        let is_own_member_only = facts.layout.topology.is_stacked() && !listed.contains(',');
        let servers = match self.list_change(if is_own_member_only { &[] } else { add }).commas(listed) {
            same if same == listed => return Ok(None),
            none if none.is_empty() => facts.member(host)?.client.url(),
            servers => servers,
        };
        let text = manifest::with_flag(&api.manifest, ETCD_SERVERS, Some(&servers), ETCD_SERVERS)?;
        Ok(Some((Edit { list: List::EtcdServers { api_port: api.address.port }, text }, api.manifest.clone())))
    }

    fn initial_cluster(&self, facts: &HostFacts, add: &[String]) -> Option<(Edit, String)> {
        let etcd = facts.service_member()?;
        let listed = etcd.flags.get("initial-cluster")?;
        let peers = Some(self.list_change(add).commas(listed)).filter(|peers| peers != listed)?;
        let text = etcd_service::joining(&etcd.settings, &peers);
        Some((Edit { list: List::InitialCluster, text }, etcd.settings.clone()))
    }

    async fn upstreams(&self, cx: &Reader<'_>, facts: &HostFacts, add: &[String]) -> Result<Option<(Edit, String)>> {
        let Some(LocalProxy { path, pod, signal }) = facts.proxy.as_deref().and_then(LocalProxy::of) else {
            return Ok(None);
        };
        let before = cx.host()?.read(&path).await?.unwrap_or_default();
        let text = self.list_change(add).upstreams(&before);
        let port = before
            .split_whitespace()
            .find_map(|word| word.strip_prefix("127.0.0.1:")?.trim_end_matches(';').parse().ok());
        Ok((text != before).then_some((Edit { list: List::Upstreams { path, pod, signal, port }, text }, before)))
    }

    async fn run(&self, cx: &Writer<'_>, edits: &[Edit], script: fn(&Edit, &HostFacts) -> Script) -> Result<()> {
        let facts = cx.facts().await?;
        cx.change("editing the server lists", edits.iter().map(|edit| script(edit, &facts)).collect()).await?;
        let host = &cx.host()?.name;
        for edit in edits.iter().filter(|_| !self.stopped) {
            let (ready, pod) = match &edit.list {
                List::EtcdServers { .. } => {
                    (cx.wait(300, async || cx.cluster.api_on(host).await?.ready().await).await, "kube-apiserver")
                }
                List::Upstreams { port: Some(port), pod, .. } => {
                    (cx.wait(60, async || cx.cluster.api_behind(host, *port).await?.ready().await).await, pod.as_str())
                }
                _ => continue,
            };
            ready.map_err(|fault| fault.hint(format!("read the log of {pod} under /var/log/pods on {host}")))?;
        }
        Ok(())
    }
}

async fn other_api_hosts(cx: &Reader<'_>) -> Result<Vec<HostName>> {
    let host = &cx.host()?.name;
    Ok(cx.cluster.membership().await?.api_hosts.into_iter().filter(|other| other != host).collect())
}

/// Passes if this host's API server can be spared, or is the only one.
async fn require_cover(cx: &Reader<'_>) -> Result<()> {
    let others = other_api_hosts(cx).await?;
    for other in &others {
        if async { cx.cluster.api_on(other).await?.ready().await }.await.is_ok() {
            return Ok(());
        }
    }
    require(others.is_empty(), || format!("no other API server is ready ({})", others.join(", ")))
        .map_err(|fault: Fault| fault.hint("fix another API server, so that this one can be restarted"))
}

fn restarts_api(edits: &[Edit]) -> bool {
    edits.iter().any(|edit| matches!(edit.list, List::EtcdServers { .. }))
}

fn names(edits: &[Edit]) -> String {
    edits.iter().map(|edit| edit.list.name()).collect::<Vec<_>>().join(", ")
}

impl Action for ServerLists {
    const NAME: &str = "control_plane.server_lists";
    const SCOPE: Scope = Scope::Node;
    const EFFECT: Effect = Effect::Reversible;
    type Outputs = ();
    type Memo = Vec<Edit>;

    fn impact(&self) -> Impact {
        if self.stopped { Impact::None } else { Impact::RestartsApiServer }
    }

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Vec<Edit>>> {
        let host = &cx.host()?.name;
        let facts = cx.cluster.facts(host).await?;
        let add = NewServerUrls::of(cx, &self.members, &self.api_servers).await?;
        let servers = self.etcd_servers(host, &facts, &add.client_urls)?;
        let is_alone = servers.is_some() && !self.stopped && other_api_hosts(cx).await?.is_empty();
        let found = [
            self.initial_cluster(&facts, &add.peers),
            // A stale entry costs less than the restart of the only API server.
            servers.filter(|_| !is_alone || !add.client_urls.is_empty()),
            self.upstreams(cx, &facts, &add.api_servers).await?,
        ];
        let with_diff = |(edit, before): (Edit, String)| (Diff::new(edit.list.name(), &before, &edit.text), edit);
        let (diffs, edits): (Vec<Diff>, Vec<Edit>) = found.into_iter().flatten().map(with_diff).unzip();
        if edits.is_empty() {
            return Ok(Finding::settled("the server lists are up to date"));
        }
        let restarts = restarts_api(&edits) && !self.stopped;
        if edits.iter().any(|edit| edit.list.ends_a_process()) && !self.stopped {
            running::require_kubelet(cx, Kubelet::require_up).await?;
        }
        let notes = Vec::from_iter((restarts && is_alone).then(|| {
            "no other API server is running now; if that is still so, this restart causes an API outage".into()
        }));
        let summary = format!("edit {}{}", names(&edits), if restarts { ", and restart its API server" } else { "" });
        let impact = (!restarts).then_some(Impact::None);
        Ok(Finding::Needed(Change { diffs, notes, impact, ..Change::new(summary) }, edits))
    }

    async fn apply(&self, cx: &Writer<'_>, edits: &Vec<Edit>) -> Result<Output> {
        if restarts_api(edits) && !self.stopped {
            cx.wait(120, async || require_cover(cx).await).await?;
        }
        self.run(cx, edits, Edit::script).await?;
        Ok(Output::new(format!("edited {}{}", names(edits), if self.stopped { "" } else { "; ready" })))
    }
}

impl Reversible for ServerLists {
    async fn undo(&self, cx: &Writer<'_>, edits: &Vec<Edit>) -> Result<Output> {
        // Hosts are undone side by side, and their API servers must not all restart at once.
        let _turn = cx.cluster.api_restart.lock().await;
        self.run(cx, edits, Edit::undo_script).await?;
        Ok(Output::new(format!("restored {}", names(edits))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shell::rig::{HostKind, Rig};

    #[test]
    fn the_api_server_runs_with_the_new_list_and_with_the_old_one_after_the_undo() {
        let action = ServerLists {
            drop: vec!["10.0.0.2".into()],
            members: Names::new(),
            api_servers: Vec::new(),
            stopped: false,
        };
        for kind in [HostKind::KubeadmWithExternalEtcd, HostKind::Kubespray] {
            let rig = Rig::new(kind);
            let facts = rig.facts();
            let servers = action.etcd_servers(&"host".into(), &facts, &["https://10.0.0.4:2379".into()]).unwrap();
            let peers = action.initial_cluster(&facts, &["etcd4=https://10.0.0.4:2380".into()]);
            let edits: Vec<Edit> = peers.into_iter().chain(servers).map(|(edit, _)| edit).collect();
            assert_eq!(edits.len(), if kind == HostKind::Kubespray { 2 } else { 1 });
            let has_new_member = |rig: &Rig| rig.read("/proc/102/cmdline").unwrap().contains("10.0.0.4:2379");
            rig.assert_reversible(
                |facts| edits.iter().map(|edit| edit.script(facts)).collect(),
                |rig| assert!(has_new_member(rig)),
                |facts| edits.iter().map(|edit| edit.undo_script(facts)).collect(),
            );
            assert!(!has_new_member(&rig));
        }
    }
}
