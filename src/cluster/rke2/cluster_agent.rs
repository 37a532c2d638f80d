//! cattle-cluster-agent. Rancher holds every worker back until it has connected.

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Pod;

use crate::cluster::Cluster;
use crate::cluster::nodes::{name, pod_path, waiting_reason};
use crate::cluster::scheduling::node_of;
use crate::model::fault::{Fault, Result};

const DEPLOYMENT: &str = "/apis/apps/v1/namespaces/cattle-system/deployments/cattle-cluster-agent";
const PODS: &str = "/api/v1/namespaces/cattle-system/pods?labelSelector=app%3Dcattle-cluster-agent";
const ATTEMPT: &str = "Connecting to proxy";
const LOG_LINES: usize = 500;

#[derive(Clone, Debug, Default)]
pub struct ClusterAgent {
    pub server: Option<String>,
    pub checksum: Option<String>,
    /// By each pod's name. An error where its log cannot be read.
    pub pods: Vec<(String, Result<Link>)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Link {
    /// It has no probe and logs no success, so this is an attempt that no error has followed.
    Connected,
    /// With the table of why each node is refused.
    Unscheduled(String),
    NotStarted(String),
    /// With the line of its log.
    Failing(String),
}

/// The complaint that stands after the last attempt. A connected agent logs other errors all day.
fn complaint(log: &str) -> Option<&str> {
    let is_complaint = |line: &&str| {
        line.starts_with("ERROR: ")
            || ["level=fatal", "Failed to connect to proxy", "Remotedialer proxy error"]
                .iter()
                .any(|it| line.contains(it))
    };
    log.rsplit(ATTEMPT).next()?.lines().find(is_complaint)
}

impl Cluster {
    /// `None` if there is no such Deployment.
    pub(super) async fn cluster_agent(&self) -> Result<Option<ClusterAgent>> {
        let Some(deployment) = self.get::<Deployment>(DEPLOYMENT).await? else { return Ok(None) };
        let containers =
            deployment.spec.and_then(|spec| spec.template.spec).into_iter().flat_map(|spec| spec.containers);
        let variables: Vec<_> = containers.flat_map(|container| container.env).flatten().collect();
        let variable =
            |name: &str| variables.iter().rfind(|it| it.name == name)?.value.clone().filter(|value| !value.is_empty());
        let mut pods = Vec::new();
        for pod in self.list::<Pod>(PODS).await?.iter().filter(|pod| pod.metadata.deletion_timestamp.is_none()) {
            pods.push((name(&pod.metadata).to_owned(), self.link_of(pod).await));
        }
        Ok(Some(ClusterAgent { server: variable("CATTLE_SERVER"), checksum: variable("CATTLE_CA_CHECKSUM"), pods }))
    }

    async fn link_of(&self, pod: &Pod) -> Result<Link> {
        if node_of(pod).is_none() {
            return Ok(Link::Unscheduled(self.scene().await?.fit(pod).table(10)));
        }
        let status = pod.status.iter().flat_map(|status| status.container_statuses.iter().flatten()).next().cloned();
        let (state, last) = status.map(|status| (status.state, status.last_state)).unwrap_or_default();
        let (state, has_ended_before) = (state.unwrap_or_default(), last.is_some_and(|last| last.terminated.is_some()));
        if state.running.is_none() && state.terminated.is_none() && !has_ended_before {
            return Ok(Link::NotStarted(waiting_reason(pod).unwrap_or("kubelet has not taken it up".to_owned())));
        }
        let read = async |previous: bool| {
            let path =
                format!("{}/log?container=cluster-register&tailLines={LOG_LINES}&previous={previous}", pod_path(pod));
            Ok::<_, Fault>(self.api().await?.get(&path).await?.ok()?.body)
        };
        let log = read(false).await?;
        if let Some(line) = complaint(&log) {
            return Ok(Link::Failing(line.to_owned()));
        }
        if state.running.is_some() && (log.contains(ATTEMPT) || log.lines().count() >= LOG_LINES) {
            return Ok(Link::Connected);
        }
        // It has only just started, or started again.
        let earlier = if has_ended_before { read(true).await.unwrap_or_default() } else { String::new() };
        Ok(match complaint(&earlier) {
            Some(line) => Link::Failing(line.to_owned()),
            None => Link::NotStarted(waiting_reason(pod).unwrap_or("it has made no attempt yet".to_owned())),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_complaint_after_the_last_attempt_counts() {
        let (attempt, refusal) =
            ("level=info msg=\"Connecting to proxy\"", "level=error msg=\"Failed to connect to proxy. 400\"");
        assert_eq!(
            complaint(&format!("{attempt}\n{refusal}\nlevel=error msg=\"Remotedialer proxy error\"")),
            Some(refusal)
        );
        assert_eq!(complaint(&format!("{attempt}\n{refusal}\n{attempt}\nlevel=error msg=\"failed to sync\"")), None);
        assert_eq!(complaint("INFO: x\nERROR: u/ping is not accessible"), Some("ERROR: u/ping is not accessible"));
    }
}
