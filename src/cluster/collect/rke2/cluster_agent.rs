//! Reads cattle-cluster-agent's Deployment, pods and logs.

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Pod;

use crate::cluster::Cluster;
use crate::cluster::collect::scheduling;
use crate::decide::rke2::cluster_agent::{ATTEMPT, ClusterAgent, Link, complaint};
use crate::decide::scheduling::node_of;
use crate::formats::objects::name;
use crate::formats::pods::{pod_path, waiting_reason};
use crate::model::fault::{Fault, Result};

const DEPLOYMENT: &str = "/apis/apps/v1/namespaces/cattle-system/deployments/cattle-cluster-agent";
const PODS: &str = "/api/v1/namespaces/cattle-system/pods?labelSelector=app%3Dcattle-cluster-agent";
const LOG_LINES: usize = 500;

/// `None` if there is no such Deployment.
pub async fn read(cluster: &Cluster) -> Result<Option<ClusterAgent>> {
    let Some(deployment) = cluster.get::<Deployment>(DEPLOYMENT).await? else { return Ok(None) };
    let containers = deployment.spec.and_then(|spec| spec.template.spec).into_iter().flat_map(|spec| spec.containers);
    let variables: Vec<_> = containers.flat_map(|container| container.env).flatten().collect();
    let variable =
        |name: &str| variables.iter().rfind(|it| it.name == name)?.value.clone().filter(|value| !value.is_empty());
    let mut pods = Vec::new();
    for pod in cluster.list::<Pod>(PODS).await?.iter().filter(|pod| pod.metadata.deletion_timestamp.is_none()) {
        pods.push((name(&pod.metadata).to_owned(), link_of(cluster, pod).await));
    }
    Ok(Some(ClusterAgent { server: variable("CATTLE_SERVER"), checksum: variable("CATTLE_CA_CHECKSUM"), pods }))
}

pub async fn link_of(cluster: &Cluster, pod: &Pod) -> Result<Link> {
    if node_of(pod).is_none() {
        return Ok(Link::Unscheduled(scheduling::read(cluster).await?.fit(pod).table(10)));
    }
    let status = pod.status.iter().flat_map(|status| status.container_statuses.iter().flatten()).next().cloned();
    let (state, last) = status.map(|status| (status.state, status.last_state)).unwrap_or_default();
    let state = state.unwrap_or_default();
    let has_ended_before = last.is_some_and(|last| last.terminated.is_some());
    if state.running.is_none() && state.terminated.is_none() && !has_ended_before {
        return Ok(Link::NotStarted(waiting_reason(pod).unwrap_or("kubelet has not picked up the pod yet".to_owned())));
    }
    let read = async |previous: bool| {
        let path =
            format!("{}/log?container=cluster-register&tailLines={LOG_LINES}&previous={previous}", pod_path(pod));
        Ok::<_, Fault>(cluster.api().await?.get(&path).await?.ok()?.body)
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
        None => Link::NotStarted(waiting_reason(pod).unwrap_or("it has not tried to connect yet".to_owned())),
    })
}
