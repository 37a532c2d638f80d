//! Reads the objects that the scheduler goes by.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;

use super::storage;
use crate::cluster::Cluster;
use crate::decide::health::pods::may_be_stuck;
use crate::decide::scheduling::{Resident, SchedulingState};
use crate::model::fault::Result;

const UNFINISHED_PODS: &str = "/api/v1/pods?fieldSelector=status.phase!%3DSucceeded,status.phase!%3DFailed";

pub async fn read(cluster: &Cluster) -> Result<Arc<SchedulingState>> {
    cluster.lists.scheduling.get(read_anew(cluster)).await
}

async fn read_anew(cluster: &Cluster) -> Result<SchedulingState> {
    let mut pods = Vec::new();
    let mut residents = Vec::new();
    let keep = |mut pod: Pod| {
        residents.extend(Resident::of(&pod));
        if may_be_stuck(&pod) {
            pod.metadata.managed_fields = None;
            pods.push(pod);
        }
    };
    let (nodes, (), namespaces, storage) = futures::try_join!(
        cluster.nodes(),
        cluster.for_each(UNFINISHED_PODS, keep),
        cluster.list("/api/v1/namespaces"),
        storage::read(cluster)
    )?;
    Ok(SchedulingState { nodes, pods, residents, namespaces, storage })
}
