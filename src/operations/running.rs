//! What runs on a host: before a change, after it, and after its undo.

use futures::future::try_join_all;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::context::{Reader, require};
use super::output::Output;
use crate::cluster::collect::{kubelet, static_pod};
use crate::decide::node::kubelet::{Kubelet, KubeletState};
use crate::layout::kubeadm::{API_SERVER, ETCD};
use crate::layout::kubespray::ETCD_UNIT;
use crate::layout::paths::{KUBELET_UNIT, MANIFESTS_DIR};
use crate::model::fault::{FaultKind, Result};
use crate::model::name::HostName;
use crate::model::text;
use crate::shell::one_liner;

/// What ran before a change, and so must run after its undo.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Running {
    pub pods: Vec<String>,
    etcd_had_quorum: bool,
    api_was_ready: bool,
}

/// Those of these static pods that have a process. An etcd service counts as the pod `etcd`.
pub async fn pods_among(cx: &Reader<'_>, pods: &[&str]) -> Result<Vec<String>> {
    let facts = cx.facts().await?;
    let script = one_liner!(
        r#"printf '%s\n' "$PODS" | while read -r pod; do ! pod_runs "$pod" || echo "$pod"; done"# for facts,
        PODS = pods.join("\n")
    );
    let found = cx.host()?.inspect(script).await?.ok("looking for the pods' processes")?;
    Ok(found.lines().map(str::to_owned).collect())
}

async fn require_quorum(cx: &Reader<'_>, host: &HostName) -> Result<()> {
    let etcd = cx.cluster.etcd(host).await?;
    // Without a leader, the read would take its whole deadline.
    require(etcd.status().await?.leader.is_some(), || format!("etcd on {host} has no leader"))?;
    etcd.prove_quorum().await.map(drop)
}

async fn require_api(cx: &Reader<'_>, host: &HostName) -> Result<()> {
    cx.cluster.api_on(host).await?.ready().await
}

impl Running {
    pub async fn among(cx: &Reader<'_>, pods: &[&str]) -> Result<Self> {
        let host = &cx.host()?.name;
        let mut running = Self { pods: pods_among(cx, pods).await?, ..Self::default() };
        running.etcd_had_quorum = running.has(ETCD) && require_quorum(cx, host).await.is_ok();
        // An API server without etcd is slow to say that it is not ready.
        let has_store = running.etcd_had_quorum || !running.has(ETCD);
        running.api_was_ready = running.has(API_SERVER) && has_store && require_api(cx, host).await.is_ok();
        Ok(running)
    }

    /// For the static pod whose manifest this is; `None` for any other file.
    pub async fn of_manifest(cx: &Reader<'_>, path: &str) -> Result<Option<Self>> {
        let file = path.strip_prefix(&format!("{MANIFESTS_DIR}/")).filter(|_| cx.root);
        match file.and_then(|file| file.strip_suffix(".yaml").or(file.strip_suffix(".yml"))) {
            Some(pod) => Ok(Some(Self::among(cx, &[pod]).await?).filter(|running| !running.pods.is_empty())),
            None => Ok(None),
        }
    }

    pub fn has(&self, pod: &str) -> bool {
        self.pods.iter().any(|other| other == pod)
    }

    /// Waits until each pod runs as its manifest says, and etcd and the API server serve if they did.
    pub async fn await_again(&self, cx: &Reader<'_>) -> Result<Output> {
        let host = &cx.host()?.name;
        for pod in &self.pods {
            cx.wait(180, async || {
                if let Some(changed) = static_pod::read_if_changed(cx.cluster, host, pod).await? {
                    static_pod::require_current(cx.cluster, host, pod, &changed).await?;
                }
                require(!pods_among(cx, &[pod]).await?.is_empty(), || format!("{pod} is not running on {host}"))
                    .map_err(|fault| {
                        fault.hint(format!("read `journalctl -u {KUBELET_UNIT} -u {ETCD_UNIT}` on {host}"))
                    })?;
                match pod.as_str() {
                    ETCD if self.etcd_had_quorum => require_quorum(cx, host).await,
                    API_SERVER if self.api_was_ready => require_api(cx, host).await,
                    _ => Ok(()),
                }
            })
            .await?;
        }
        if self.pods.is_empty() {
            return Ok(Output::new("no pod was running before"));
        }
        Ok(Output::new(format!("running again: {}", text::list(&self.pods))))
    }

    /// Keeps a rollback from restarting the next host's pod while this one is down.
    /// Whether it has come back is judged after the last undo, which it may be waiting for.
    pub async fn give_time(&self, cx: &Reader<'_>) -> Result<()> {
        match self.await_again(cx).await {
            Err(fault) if fault.kind == FaultKind::LinkLost => Err(fault),
            _ => Ok(()),
        }
    }
}

/// Waits until this pod runs as its manifest says on each control-plane node where the run has changed or restarted it.
/// `only` names the one node to look at. Gives the nodes with such a change.
pub async fn await_changed(cx: &Reader<'_>, pod: &str, only: Option<&HostName>) -> Result<Vec<HostName>> {
    if cx.cluster.run_started.get().is_none() {
        return Ok(Vec::new());
    }
    let hosts = only.map_or_else(|| cx.cluster.control_hosts(), |host| [host.to_owned()].into());
    let hosts = cx.cluster.reachable(hosts).await;
    let look = async |host: &HostName| {
        let Some(changed) = static_pod::read_if_changed(cx.cluster, host, pod).await? else { return Ok(None) };
        static_pod::require_current(cx.cluster, host, pod, &changed).await.map(|()| Some(host.clone()))
    };
    let changed = cx.wait(120, async || try_join_all(hosts.iter().map(|(host, _)| look(host))).await).await?;
    Ok(changed.into_iter().flatten().collect())
}

/// Requires something of the host's kubelet. One that is starting gets a moment.
pub async fn require_kubelet(cx: &Reader<'_>, requirement: fn(&Kubelet, &HostName) -> Result<()>) -> Result<()> {
    let host = &cx.host()?.name;
    // The inner result is a failure that waiting cannot fix.
    let settled = cx.wait(20, async || {
        let kubelet = kubelet::read(cx.cluster, host).await?;
        let verdict = requirement(&kubelet, host);
        if kubelet.state == KubeletState::NotUp { verdict.map(Ok) } else { Ok(verdict) }
    });
    settled.await?
}
