//! Reads the state of a static pod whose manifest has changed.

use super::kubelet;
use crate::cluster::Cluster;
use crate::decide::node::static_pod::{ChangedPod, Verdict};
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::shell::script;

/// `None` unless its manifest has changed since the run started.
pub async fn read_if_changed(cluster: &Cluster, host: &HostName, pod: &str) -> Result<Option<ChangedPod>> {
    let Some(started) = cluster.run_started.get() else { return Ok(None) };
    let max_age = jiff::Timestamp::now().duration_since(*started).as_secs_f64();
    let facts = cluster.facts(host).await?;
    let script = script!("scripts/static-pod.sh" for facts, POD = pod, MAX_AGE = max_age);
    Ok(ChangedPod::parse(&cluster.fleet.host(host)?.sections(script).await?, pod))
}

/// Requires that the pod runs as its manifest now says.
pub async fn require_current(cluster: &Cluster, host: &HostName, pod: &str, changed: &ChangedPod) -> Result<()> {
    if let Some(error) = &changed.syntax_error {
        return Err(error.clone().within(format!("the manifest of {pod} on {host} is not valid YAML")));
    }
    match changed.verdict() {
        Verdict::Current => Ok(()),
        Verdict::Unchanged => kubelet::read(cluster, host).await?.require_up(host),
        Verdict::NotYet(state) => {
            let mut message = format!("{pod} on {host} {state} after its manifest changed");
            if changed.process_age.is_none() && !changed.last_error.is_empty() {
                message += &format!("; its last error: {}", changed.last_error);
            }
            Err(Fault::new(message).hint(format!("read its log under /var/log/pods on {host}")))
        }
    }
}
