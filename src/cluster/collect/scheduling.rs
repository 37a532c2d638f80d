//! Reads the objects that the scheduler goes by.

use super::storage;
use crate::cluster::Cluster;
use crate::decide::scheduling::SchedulingState;
use crate::model::fault::Result;

pub async fn read(cluster: &Cluster) -> Result<SchedulingState> {
    let (nodes, pods, namespaces, storage) = futures::try_join!(
        cluster.nodes(),
        cluster.list("/api/v1/pods?fieldSelector=status.phase!%3DSucceeded,status.phase!%3DFailed"),
        cluster.list("/api/v1/namespaces"),
        storage::read(cluster)
    )?;
    Ok(SchedulingState { nodes, pods, namespaces, storage })
}
