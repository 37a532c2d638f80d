//! Reads claims, volumes and their events.

use k8s_openapi::api::core::v1::Event;

use crate::cluster::Cluster;
use crate::decide::storage::Storage;
use crate::model::fault::Result;

pub async fn provisioning_failures(cluster: &Cluster) -> Result<Vec<Event>> {
    cluster.list("/api/v1/events?fieldSelector=reason%3DProvisioningFailed").await
}

pub async fn read(cluster: &Cluster) -> Result<Storage> {
    let (claims, volumes, classes) = futures::try_join!(
        cluster.list("/api/v1/persistentvolumeclaims"),
        cluster.list("/api/v1/persistentvolumes"),
        cluster.list("/apis/storage.k8s.io/v1/storageclasses")
    )?;
    Ok(Storage { claims, volumes, classes })
}
