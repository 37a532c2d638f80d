//! Writes a host's new files, restarts what reads them, and takes both back.

use base64::prelude::{BASE64_STANDARD, Engine};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::context::{Reader, Writer};
use super::output::{Finding, Output};
use super::running::{self, Running};
use crate::cluster::collect::{files, host_health, kubelet};
use crate::decide::health::host::{ComponentState, HostHealth};
use crate::decide::host_change::{HostChange, NewFile};
use crate::decide::node::kubelet::{Kubelet, KubeletState};
use crate::layout::facts::host::HostFacts;
use crate::layout::kubeadm::{API_SERVER, ETCD};
use crate::layout::paths::manifest_path;
use crate::model::fault::{Fault, Result};
use crate::model::impact::Impact;
use crate::model::name::HostName;
use crate::model::text;
use crate::model::work::Change;
use crate::shell::{Script, script};

/// What a change touches. The files' contents are not in it, because some are keys.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Touched {
    replaced: Vec<String>,
    created: Vec<String>,
    /// The static pods to restart, in the order of starting.
    pods: Vec<String>,
    restarts_kubelet: bool,
    kubelet_was_up: bool,
    running: Running,
    follow_ups: Vec<String>,
}

pub async fn inspect<T>(cx: &Reader<'_>, change: &HostChange) -> Result<Finding<Touched, T>> {
    if change.is_empty() {
        return Ok(Finding::Settled(Output::new("its files are up to date").leaving(change.follow_ups.clone())));
    }
    let host = &cx.host()?.name;
    let created = files::missing(cx.cluster, host, change.files.keys()).await?;
    let replaced = change.files.keys().filter(|path| !created.contains(path)).cloned().collect();
    let pods = change.pods_in_starting_order();
    let restarts_kubelet = change.restarts_kubelet || !pods.is_empty();
    let kubelet_was_up = restarts_kubelet && kubelet::read(cx.cluster, host).await?.state == KubeletState::Up;
    // A kubelet that is down is not checked, because this change may be its fix.
    if kubelet_was_up {
        running::require_kubelet(cx, Kubelet::require_can_start).await?;
    }
    let running = if pods.is_empty() { Running::default() } else { Running::among(cx, &pods).await? };
    let impact = match (pods.contains(&ETCD), pods.contains(&API_SERVER)) {
        (true, _) => Impact::RestartsControlPlane,
        (false, true) => Impact::RestartsApiServer,
        (false, false) => Impact::None,
    };
    let pods = pods.into_iter().map(str::to_owned).collect();
    let follow_ups = change.follow_ups.clone();
    let touched = Touched { replaced, created, pods, restarts_kubelet, kubelet_was_up, running, follow_ups };
    Ok(Finding::Needed(Change { impact: Some(impact), ..change.describe() }, touched))
}

impl Touched {
    /// Stops the readers, runs `middle`, and starts them again.
    fn around(&self, facts: &HostFacts, middle: Script, is_undo: bool) -> Script {
        // No client is left waiting on an etcd that is gone.
        let stopping_order = Vec::from_iter(self.pods.iter().rev());
        let stop = script!(
            "scripts/stop-for-change.sh" for facts,
            PODS = text::join(&stopping_order, " "),
            RESTARTS = self.restarts_kubelet,
            ONLY_IF_BEGUN = is_undo
        );
        let start = script!(
            "scripts/start-after-change.sh",
            PODS = self.pods.join(" "),
            RESTARTS = self.restarts_kubelet,
            AWAITS_KUBELET = self.kubelet_was_up || !is_undo
        );
        stop.then(middle).then(start)
    }

    fn script(&self, facts: &HostFacts, change: &HostChange) -> Script {
        let line = |(path, file): (&String, &NewFile)| {
            let (verb, content) = match file {
                NewFile::Content(bytes) => ("write", bytes.as_slice()),
                NewFile::Link(target) => ("link", target.as_bytes()),
                NewFile::Removed => ("remove", [].as_slice()),
            };
            format!("{verb} {} {}\n", BASE64_STANDARD.encode(path), BASE64_STANDARD.encode(content))
        };
        let lines: String = change.files_in_writing_order().into_iter().map(line).collect();
        self.around(facts, script!("scripts/write-files.sh", RESTARTS = self.restarts_kubelet).stdin(lines), false)
    }

    fn undo_script(&self, facts: &HostFacts) -> Script {
        let restore =
            script!("scripts/restore-files.sh", REPLACED = self.replaced.join("\n"), CREATED = self.created.join("\n"));
        self.around(facts, restore, true)
    }

    /// After a crash, `plan` gives only what is left to write, and the restarts are made all the same.
    pub async fn make<T>(&self, cx: &Writer<'_>, plan: impl Future<Output = Result<HostChange>>) -> Result<Output<T>> {
        // A job that is still running has stopped the API and written some of the files, so no plan can be made.
        let change = if cx.host()?.has_job(&cx.job, cx.root).await? { HostChange::default() } else { plan.await? };
        cx.change("writing the files", self.script(&*cx.facts().await?, &change)).await?;
        let mut summary = format!("changed {}", text::count(self.replaced.len() + self.created.len(), "file"));
        if !self.pods.is_empty() {
            self.await_pods(cx).await?;
            summary += &format!("; running again: {}", text::list(&self.pods));
        }
        Ok(Output::new(summary).leaving(self.follow_ups.clone()))
    }

    /// A pod that keeps exiting with a new manifest ends the wait at once, so that the undo comes soon.
    async fn await_pods(&self, cx: &Reader<'_>) -> Result<()> {
        let host = cx.host()?;
        let read = async || host_health::read(cx.cluster, &host.name, Some(Instant::now())).await;
        // The inner result is a failure that waiting cannot fix.
        let started = cx.wait(180, async || {
            let health = read().await?;
            let is_up = |pod: &str| match health.component(pod) {
                ComponentState::Running => true,
                ComponentState::Starting => pod == ETCD,
                _ => false,
            };
            let Some(pod) = self.pods.iter().find(|pod| !is_up(pod)) else { return Ok(Ok(())) };
            let check = script!("scripts/has-exited-twice.sh" for health.facts, POD = pod);
            if self.replaced.contains(&manifest_path(pod)) && host.inspect(check).await?.rc == 0 {
                let fault = Fault::new(format!("{pod} on {} keeps exiting", host.name));
                return Ok(Err(with_last_error(fault, &read().await?, &host.name, pod)));
            }
            Err(Fault::new(format!("{pod} is not running on {}", host.name)))
        });
        let fault = match started.await {
            Ok(verdict) => match verdict {
                Ok(()) => self.running.await_again(cx).await.err(),
                Err(fault) => return Err(fault),
            },
            Err(fault) => Some(fault),
        };
        let Some(fault) = fault else { return Ok(()) };
        let Ok(health) = read().await else { return Err(fault) };
        Err(self.pods.iter().fold(fault, |fault, pod| with_last_error(fault, &health, &host.name, pod)))
    }

    pub async fn take_back(&self, cx: &Writer<'_>) -> Result<Output> {
        cx.change("restoring the files", self.undo_script(&*cx.facts().await?)).await?;
        self.running.give_time(cx).await?;
        let restored = Output::new("its files are as they were");
        Ok(if self.pods.is_empty() { restored } else { restored.awaiting_check() })
    }

    pub async fn verify_undo(&self, cx: &Reader<'_>) -> Result<Output> {
        self.running.await_again(cx).await
    }
}

fn with_last_error(mut fault: Fault, health: &HostHealth, host: &HostName, pod: &str) -> Fault {
    let Some(line) = health.last_failure(pod) else { return fault };
    fault.message += &format!("; the last error of {pod}: {line}");
    fault.hint(format!("fix what it names; its whole log is under /var/log/pods on {host}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shell::rig::{HostKind, Rig};

    #[test]
    fn written_linked_and_removed_files_come_back() {
        let files = [
            ("/etc/kubernetes/a.key", NewFile::Content(b"new\0".to_vec())),
            ("/etc/kubernetes/new dir/b", NewFile::Content(Vec::new())),
            ("/etc/kubernetes/current", NewFile::Link("/etc/kubernetes/a.key".into())),
            ("/etc/kubernetes/through", NewFile::Content(b"changed".to_vec())),
            ("/etc/kubernetes/old/c", NewFile::Removed),
        ];
        let change = HostChange { files: files.map(|(path, it)| (path.into(), it)).into(), ..HostChange::default() };
        let (created, replaced) = change.files.keys().cloned().partition(|path| path.ends_with("/b"));
        let pods = vec![API_SERVER.to_owned()];
        let touched =
            Touched { replaced, created, pods, restarts_kubelet: true, kubelet_was_up: true, ..Touched::default() };
        for kind in HostKind::WITH_API {
            let rig = Rig::new(kind);
            rig.sh("cd /etc/kubernetes; mkdir old; echo 1 | tee a.key old/c target first
                    ln -s /etc/kubernetes/first current; ln -s /etc/kubernetes/target through");
            let running = rig.processes();
            let check = |rig: &Rig| {
                let seen = rig.sh("cd /etc/kubernetes; cat current target first 'new dir/b'; ls -d old 2>&- || :");
                assert_eq!((seen.as_str(), rig.processes()), ("new\0changed1\n", running.clone()));
            };
            rig.assert_reversible(|facts| touched.script(facts, &change), check, |facts| touched.undo_script(facts));
        }
    }
}
