//! Reads the events and logs that say why pods do not run.

use k8s_openapi::api::core::v1::Pod;

use crate::cluster::Cluster;
use crate::decide::health::pods::{PodEvidence, failing_by_owner, failing_container, lacks_sandbox};
use crate::formats::objects::{escape, name};
use crate::formats::pods::pod_path;
use crate::model::fault::Result;

const MOST_LOGS: usize = 8;

pub async fn read(cluster: &Cluster, pods: &[Pod], now: f64) -> Result<PodEvidence> {
    let mut evidence = PodEvidence::default();
    if pods.iter().any(|pod| lacks_sandbox(pod, now)) {
        evidence.sandbox_failures =
            cluster.list("/api/v1/events?fieldSelector=reason%3DFailedCreatePodSandBox").await?;
    }
    let server = cluster.api().await?;
    let log = async |pod: &Pod| {
        let container = escape(&failing_container(pod)?.name);
        // The log comes through kubelet, which may be unreachable. The finding stands without it.
        let reply = server.get(&format!("{}/log?container={container}&tailLines=100", pod_path(pod))).await.ok()?;
        Some((name(&pod.metadata).to_owned(), reply.ok().ok()?.body))
    };
    let firsts = failing_by_owner(pods).into_values().filter_map(|pods| pods.first().copied()).take(MOST_LOGS);
    evidence.logs = futures::future::join_all(firsts.map(log)).await.into_iter().flatten().collect();
    Ok(evidence)
}
