//! What becomes of a restored claim's volume.

use super::Object;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VolumeFate {
    /// The PersistentVolume is still there.
    Rebound,
    /// The PersistentVolume was deleted, but it retained its storage.
    Recreated,
    /// The storage was deleted with the claim.
    Deleted,
    /// Another claim has it.
    Taken,
}

impl VolumeFate {
    /// `saved` and `live` are the claim's PersistentVolume in the backup and in the cluster. `others` are the cluster's.
    pub fn of(claim: &Object, saved: Option<&Object>, live: Option<&Object>, others: &[&Object]) -> Self {
        let Some(live) = live else {
            return match saved.filter(|saved| saved.text("/spec/persistentVolumeReclaimPolicy") == "Retain") {
                Some(saved) if others.iter().any(|other| has_same_storage(saved, other)) => Self::Taken,
                Some(_) => Self::Recreated,
                None => Self::Deleted,
            };
        };
        let holder = (live.text("/spec/claimRef/namespace"), live.text("/spec/claimRef/name"));
        if live.is_being_deleted() {
            Self::Deleted
        } else if holder == ("", "") || holder == (claim.namespace(), claim.name()) {
            Self::Rebound
        } else {
            Self::Taken
        }
    }

    pub fn keeps_volume(self) -> bool {
        matches!(self, Self::Rebound | Self::Recreated)
    }

    pub fn describe(self, claim: &Object) -> String {
        let (claim, volume) = (claim.name(), claim.text("/spec/volumeName"));
        match self {
            Self::Rebound => format!("bind the claim {claim} to its volume {volume} again"),
            Self::Recreated => format!("create the retained volume {volume} again, for the claim {claim}"),
            Self::Deleted => format!("the claim {claim} needs a new, EMPTY volume, because {volume} was deleted"),
            Self::Taken => format!("the claim {claim} needs a new, EMPTY volume, because another claim has {volume}"),
        }
    }
}

/// Somebody may have made a PersistentVolume of another name for the same disk.
fn has_same_storage(one: &Object, other: &Object) -> bool {
    let sources = ["csi", "rbd", "iscsi", "fc", "local", "hostPath", "nfs"].map(|name| format!("/spec/{name}"));
    let identity = |volume: &Object| {
        let handle = Some(volume.text("/spec/csi/volumeHandle")).filter(|handle| !handle.is_empty());
        let source = sources.iter().find_map(|pointer| volume.value.pointer(pointer));
        handle.map(str::to_owned).or(source.map(|source| format!("{source} {}", volume.value["spec"]["nodeAffinity"])))
    };
    identity(one).is_some_and(|own| identity(other) == Some(own))
}
