//! Claims that wait for Kubernetes' own rbd provisioner, which needs a program that its image lacks.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{Event, PersistentVolumeClaim};
use k8s_openapi::api::storage::v1::StorageClass;

use super::storage::{Storage, is_bound};
use crate::formats::objects::{name, namespace, qualified_name};
use crate::formats::version::Version;

const PROVISIONER: &str = "kubernetes.io/rbd";
pub const REMOVED_IN: Version = Version::minor(1, 31);
pub const USE_CSI: &str = "install ceph-csi, and recreate the PVCs with a StorageClass that uses rbd.csi.ceph.com";
/// More than any StatefulSet has, and few enough to hold their names.
const MOST_REPLICAS: i32 = 10_000;

/// The claims that the provisioner should be working on, by qualified name.
pub fn pending(storage: &Storage) -> BTreeMap<String, (&PersistentVolumeClaim, &StorageClass)> {
    let wants_a_new_volume = |claim: &&PersistentVolumeClaim| {
        claim.spec.as_ref().is_some_and(|spec| spec.volume_name.as_deref().unwrap_or_default().is_empty())
            && !is_bound(claim)
            && claim.metadata.deletion_timestamp.is_none()
            && !storage.waits_for_a_pod(claim)
    };
    let claims = storage.claims.iter().filter(wants_a_new_volume);
    claims.filter_map(|claim| Some((qualified_name(&claim.metadata), (claim, rbd_class(storage, claim)?)))).collect()
}

fn rbd_class<'a>(storage: &'a Storage, claim: &PersistentVolumeClaim) -> Option<&'a StorageClass> {
    storage.class_of(claim).filter(|class| class.provisioner == PROVISIONER)
}

/// The pending claims, and those that their StatefulSets will make only after them.
pub fn awaited(storage: &Storage, sets: &[StatefulSet]) -> IndexSet<String> {
    let pending = pending(storage);
    let mut all: IndexSet<String> = pending.keys().cloned().collect();
    for (set, spec) in sets.iter().filter_map(|set| Some((&set.metadata, set.spec.as_ref()?))) {
        let first = spec.ordinals.as_ref().and_then(|ordinals| ordinals.start).unwrap_or(0);
        let ordinals = first..first.saturating_add(spec.replicas.unwrap_or(1).min(MOST_REPLICAS));
        for template in spec.volume_claim_templates.iter().flatten() {
            let claim = |ordinal| format!("{}/{}-{}-{ordinal}", namespace(set), name(&template.metadata), name(set));
            if ordinals.clone().any(|ordinal| pending.contains_key(&claim(ordinal))) {
                all.extend(ordinals.clone().map(claim));
            }
        }
    }
    all
}

/// The volumes whose images a controller-manager with `rbd` would delete, as their policy asks.
pub fn to_be_deleted(storage: &Storage) -> Vec<&str> {
    let to_be_deleted = storage.volumes.iter().filter(|volume| {
        let phase = volume.status.as_ref().and_then(|status| status.phase.as_deref());
        volume.spec.as_ref().is_some_and(|spec| {
            spec.rbd.is_some() && spec.persistent_volume_reclaim_policy.as_deref() == Some("Delete")
        }) && matches!(phase, Some("Released" | "Failed"))
    });
    to_be_deleted.map(|volume| name(&volume.metadata)).collect()
}

/// The provisioner's last word on a claim.
pub fn failure<'a>(failures: &'a [Event], claim: &PersistentVolumeClaim) -> Option<&'a str> {
    let own = failures.iter().filter(|event| event.involved_object.uid == claim.metadata.uid);
    own.max_by_key(|event| event.last_timestamp.clone())?.message.as_deref()
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::decide::scheduling::tests::object;

    pub fn storage() -> Storage {
        let claim = |name: &str, class: &str, phase: &str| {
            object(&format!(
                "{{metadata: {{namespace: db, name: {name}, uid: {name}}}, spec: \
                 {{storageClassName: {class}}}, status: {{phase: {phase}}}}}"
            ))
        };
        Storage {
            claims: vec![
                claim("data-pg-0", "ceph", "Pending"),
                claim("data-stuck-0", "ceph", "Bound"),
                claim("other", "csi", "Pending"),
                claim("unused", "lazy", "Pending"),
            ],
            classes: vec![
                object("{metadata: {name: ceph}, provisioner: kubernetes.io/rbd}"),
                object("{metadata: {name: csi}, provisioner: rbd.csi.ceph.com}"),
                object(
                    "{metadata: {name: lazy}, provisioner: kubernetes.io/rbd, volumeBindingMode: WaitForFirstConsumer}",
                ),
            ],
            volumes: Vec::new(),
        }
    }

    #[test]
    fn later_claims_are_awaited_only_of_a_set_that_waits_for_rbd() {
        let set = |name: &str| {
            object(&format!(
                "{{metadata: {{namespace: db, name: {name}}}, spec: {{replicas: 3, \
                 volumeClaimTemplates: [{{metadata: {{name: data}}}}]}}}}"
            ))
        };
        assert_eq!(
            Vec::from_iter(awaited(&storage(), &[set("pg"), set("stuck")])),
            ["db/data-pg-0", "db/data-pg-1", "db/data-pg-2"]
        );
    }
}
