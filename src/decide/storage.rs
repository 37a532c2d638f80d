//! Claims, volumes and their classes.

use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim, Pod};
use k8s_openapi::api::storage::v1::StorageClass;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use crate::formats::objects::{name, namespace};

#[derive(Default)]
pub struct Storage {
    pub claims: Vec<PersistentVolumeClaim>,
    pub volumes: Vec<PersistentVolume>,
    pub classes: Vec<StorageClass>,
}

fn annotation<'a>(object: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    object.annotations.as_ref()?.get(key).map(String::as_str)
}

pub fn is_bound(claim: &PersistentVolumeClaim) -> bool {
    claim.status.as_ref().and_then(|status| status.phase.as_deref()) == Some("Bound")
}

/// The names of the claims that a pod uses, in its own namespace.
pub fn claims_of(pod: &Pod) -> Vec<String> {
    let volumes = pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten());
    volumes
        .filter_map(|volume| match &volume.persistent_volume_claim {
            Some(source) => Some(source.claim_name.clone()),
            None => volume.ephemeral.as_ref().map(|_| format!("{}-{}", name(&pod.metadata), volume.name)),
        })
        .collect()
}

impl Storage {
    pub fn claim(&self, place: &str, wanted: &str) -> Option<&PersistentVolumeClaim> {
        self.claims.iter().find(|claim| (namespace(&claim.metadata), name(&claim.metadata)) == (place, wanted))
    }

    /// The old annotation still wins over the field.
    pub fn class_of(&self, claim: &PersistentVolumeClaim) -> Option<&StorageClass> {
        let field = claim.spec.as_ref().and_then(|spec| spec.storage_class_name.as_deref());
        let wanted = annotation(&claim.metadata, "volume.beta.kubernetes.io/storage-class").or(field)?;
        self.classes.iter().find(|class| name(&class.metadata) == wanted)
    }

    /// Whether it is Pending on purpose, until a pod that uses it has been given a node.
    pub fn waits_for_a_pod(&self, claim: &PersistentVolumeClaim) -> bool {
        self.class_of(claim).and_then(|class| class.volume_binding_mode.as_deref()) == Some("WaitForFirstConsumer")
            && annotation(&claim.metadata, "volume.kubernetes.io/selected-node").is_none()
    }
}
