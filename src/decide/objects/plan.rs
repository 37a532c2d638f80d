//! What to create and what to overwrite, given what the cluster has.

use std::collections::BTreeMap;

use serde_json::json;

use super::cleaning::{authored, release_taken, remove};
use super::controllers::{Omission, omission};
use super::volumes::VolumeFate;
use super::{NamesByKind, Object, SavedObjects};
use crate::model::fault::{Fault, Result};
use crate::model::{Value, text};

/// What pods need comes before what makes pods. A token without its ServiceAccount is deleted.
/// A quota comes last, as it refuses everything until it is counted.
const ORDER: [&[&str]; 6] = [
    &["CustomResourceDefinition", "Namespace", "PersistentVolume"],
    &["ServiceAccount"],
    &["NetworkPolicy", "LimitRange", "Secret", "ConfigMap", "Role", "ClusterRole"],
    &["RoleBinding", "ClusterRoleBinding", "PersistentVolumeClaim", "Service"],
    &["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "CronJob", "Job", "Pod"],
    &["ResourceQuota"],
];
/// A change of these could cost data, or reach beyond the namespace.
const NEVER_OVERWRITTEN: [&str; 3] = ["PersistentVolumeClaim", "PersistentVolume", "CustomResourceDefinition"];

/// Other kinds come after the workloads. An operator then finds what it owns, and a webhook in the namespace can start.
pub fn rank(object: &Object) -> usize {
    let listed = ORDER.iter().position(|kinds| kinds.contains(&object.kind.built_in())).map(|at| 2 * at);
    listed.unwrap_or(if object.kind.is_namespaced || object.kind.is_custom { 2 * ORDER.len() - 3 } else { 1 })
}

/// What the cluster has of the saved objects.
#[derive(Default)]
pub struct LiveObjects {
    /// By path. All PersistentVolumes are among them.
    pub objects: BTreeMap<String, Object>,
    /// Of every namespace.
    pub services: Vec<Value>,
}

pub struct Difference {
    pub live: Object,
    /// The live object and the saved one, as their authors would write them.
    pub before: Value,
    pub after: Value,
}

#[derive(Default)]
pub struct ObjectPlan {
    /// In the order of creation.
    pub create: Vec<Object>,
    pub differing: Vec<Difference>,
    pub equal: usize,
    pub omitted: BTreeMap<Omission, NamesByKind>,
    /// The claims to create that had a volume.
    pub claims: Vec<(Object, VolumeFate)>,
    /// The Services that cannot have their old address or port.
    pub reallocated: Vec<String>,
}

fn volume<'a>(claim: &Object, mut among: impl Iterator<Item = &'a Object>) -> Option<&'a Object> {
    among.find(|it| it.is("PersistentVolume") && it.name() == claim.text("/spec/volumeName"))
}

impl ObjectPlan {
    pub fn new(saved: &SavedObjects, live: &LiveObjects) -> Result<Self> {
        let mut plan = Self::default();
        plan.omitted.insert(Omission::LeftToController, saved.left_to_controllers.clone());
        let mut faults = Vec::new();
        let needed = saved.dependencies.iter().filter(|object| !object.is("PersistentVolume"));
        for (object, is_selected) in needed.map(|it| (it, false)).chain(saved.selected.iter().map(|it| (it, true))) {
            let omitted = omission(object, &saved.selected).filter(|_| is_selected && !saved.are_named);
            match (live.objects.get(&object.path()), omitted) {
                (_, Some(reason)) => plan.omitted.entry(reason).or_default().add(&object.kind, object.name()),
                (Some(own), _) if own.is_being_deleted() => {
                    faults.push(Fault::new(format!("{} is still being deleted", own.label())).hint(
                        "wait until it is gone; if it stays, `kubectl describe` names the finalizer that holds it",
                    ))
                }
                (Some(own), _) if is_selected => plan.compare(object, own),
                (Some(_), _) => {}
                (None, _) => plan.add(object, saved, live),
            }
        }
        plan.create.sort_by_key(rank);
        let mut paths = std::collections::HashSet::new();
        plan.create.retain(|object| paths.insert(object.path()));
        Fault::all(faults).map(|()| plan)
    }

    fn compare(&mut self, saved: &Object, live: &Object) {
        let (before, mut after) = (authored(live), authored(saved));
        // A Service cannot change its address.
        for key in
            ["clusterIP", "clusterIPs"].into_iter().filter(|key| live.is("Service") && !before["spec"][key].is_null())
        {
            after["spec"][key] = before["spec"][key].clone();
        }
        if before == after {
            self.equal += 1;
        } else {
            self.differing.push(Difference { live: live.clone(), before, after });
        }
    }

    fn add(&mut self, object: &Object, saved: &SavedObjects, live: &LiveObjects) {
        let mut value = authored(object);
        if object.is("Service") {
            let released = release_taken(&mut value, &live.services);
            let words = format!(
                "the Service {} loses its {}, which another Service has",
                object.name(),
                text::join(&released, " and ")
            );
            self.reallocated.extend((!released.is_empty()).then_some(words));
        }
        if object.is("PersistentVolumeClaim") && !object.text("/spec/volumeName").is_empty() {
            let saved_volume = volume(object, saved.dependencies.iter());
            let volumes: Vec<&Object> = live.objects.values().filter(|it| it.is("PersistentVolume")).collect();
            let fate = VolumeFate::of(object, saved_volume, volume(object, volumes.iter().copied()), &volumes);
            if let Some(saved_volume) = saved_volume.filter(|_| fate == VolumeFate::Recreated) {
                self.create.push(Object::new(&saved_volume.kind, authored(saved_volume)));
            }
            if !fate.keeps_volume() {
                remove(&mut value, "/spec", &["volumeName"]);
            }
            self.claims.push((object.clone(), fate));
        }
        self.create.push(Object::new(&object.kind, value));
    }

    /// The differences that `overwrite` applies to, and those that stay.
    pub fn split_differences(&self, overwrite: bool) -> (Vec<&Difference>, Vec<&Difference>) {
        self.differing.iter().partition(|it| overwrite && !NEVER_OVERWRITTEN.contains(&it.live.kind.built_in()))
    }

    pub fn describe(&self, overwrite: bool) -> Vec<String> {
        let (overwritten, kept) = self.split_differences(overwrite);
        let live = |differences: Vec<&Difference>| NamesByKind::of(differences.into_iter().map(|it| &it.live));
        let mut lines = NamesByKind::of(&self.create).section("create");
        lines.extend(live(overwritten).section("overwrite"));
        lines.extend(live(kept).section("keep as they are, although they differ from the backup"));
        lines.extend(self.omitted.iter().flat_map(|(reason, names)| names.section(reason.words())));
        lines.extend(
            (self.equal > 0).then(|| format!("already as in the backup: {}", text::count(self.equal, "object"))),
        );
        lines.extend(self.reallocated.iter().cloned());
        lines.extend(self.claims.iter().map(|(claim, fate)| fate.describe(claim)));
        lines
    }
}

/// Its references, with the UIDs that their owners have now. A reference to an owner that is gone is dropped.
pub fn current_owners(saved: &Object, uid_of: impl Fn(&Value) -> Option<String>) -> Vec<Value> {
    let current = |owner: &Value| {
        let mut owner = owner.as_object()?.clone();
        owner.insert("uid".to_owned(), json!(uid_of(&Value::Object(owner.clone()))?));
        Some(Value::Object(owner))
    };
    saved.owners().iter().filter_map(current).collect()
}
