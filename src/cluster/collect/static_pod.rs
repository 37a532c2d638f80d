//! Reads the state of a static pod whose manifest has changed.

use super::kubelet;
use crate::cluster::Cluster;
use crate::cluster::sections::read_sections;
use crate::decide::node::static_pod::{ChangedPod, Verdict};
use crate::layout::paths;
use crate::model::fault::{Fault, Result};
use crate::model::yaml;

/// `None` unless its manifest has changed since the run started.
pub async fn read_if_changed(cluster: &Cluster, host: &str, pod: &str) -> Result<Option<ChangedPod>> {
    let Some(started) = cluster.run_started.get() else { return Ok(None) };
    let seconds = jiff::Timestamp::now().duration_since(*started).as_secs_f64().to_string();
    let script = [paths::FUNCTIONS, include_str!("../scripts/pod-state.sh")].concat();
    let sections = read_sections(&*cluster.fleet.host(host)?, &script, &[("pod", pod), ("seconds", &seconds)]).await?;
    let text = |name: &str| sections.get(name).map_or("", String::as_str);
    let Ok(manifest_age) = text("manifest-age").trim().parse() else { return Ok(None) };
    let ages = text("process-ages").lines().filter_map(|age| age.parse::<f64>().ok());
    Ok(Some(ChangedPod {
        manifest_age,
        syntax_error: yaml::parse(&format!("{pod}.yaml"), text("manifest")).err(),
        process_age: ages.reduce(f64::max),
        last_error: text("log").trim().to_owned(),
    }))
}

/// Requires that the pod runs as its manifest now says.
pub async fn require_current(cluster: &Cluster, host: &str, pod: &str, changed: &ChangedPod) -> Result<()> {
    if let Some(error) = &changed.syntax_error {
        return Err(error.clone().within(format!("the manifest of {pod} on {host} is not valid YAML")));
    }
    match changed.verdict() {
        Verdict::Current => Ok(()),
        Verdict::Unchanged => kubelet::read(cluster, host).await?.require_up(host),
        Verdict::NotYet(state) => {
            let mut message = format!("{pod} on {host} {state} after its change");
            if changed.process_age.is_none() && !changed.last_error.is_empty() {
                message += &format!("; its last error: {}", changed.last_error);
            }
            Err(Fault::new(message).hint(format!("read its log under /var/log/pods on {host}")))
        }
    }
}
