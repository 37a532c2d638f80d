//! What the rollback of restored objects may delete. A deletion cascades, so it looks at all that the namespace has.

use std::collections::HashSet;

use super::Object;
use super::controllers::{Omission, omission};

/// The UIDs of these objects, and of all that they own, at any depth.
fn with_dependents<'a>(owners: impl IntoIterator<Item = &'a Object>, all: &'a [Object]) -> HashSet<&'a str> {
    let mut uids: HashSet<&str> = owners.into_iter().map(Object::uid).collect();
    loop {
        let is_owned = |object: &&Object| {
            object.owners().iter().any(|owner| owner["uid"].as_str().is_some_and(|uid| uids.contains(uid)))
        };
        let found: Vec<&str> = all.iter().filter(is_owned).map(Object::uid).filter(|uid| !uids.contains(uid)).collect();
        if found.is_empty() {
            return uids;
        }
        uids.extend(found);
    }
}

pub struct Deletion<'a> {
    pub object: &'a Object,
    /// Whether what it owns must stay.
    pub orphans: bool,
}

pub struct Rollback<'a> {
    pub deletions: Vec<Deletion<'a>>,
    /// The custom resources that stay, with all that they own. An operator's finalizer may delete storage.
    pub held: Vec<&'a Object>,
    /// The volumes whose claims go, or that go themselves.
    pub volumes: Vec<&'a str>,
}

impl<'a> Rollback<'a> {
    /// `created` are the run's objects, and `all` those of the namespace.
    pub fn new(created: &[&'a Object], all: &'a [Object]) -> Self {
        let has_finalizer =
            |object: &Object| object.kind.is_custom && object.value["metadata"]["finalizers"][0].is_string();
        let held: Vec<&Object> = created.iter().copied().filter(|object| has_finalizer(object)).collect();
        let staying = with_dependents(held.iter().copied(), all);
        let age = |object: &Object| object.text("/metadata/creationTimestamp").to_owned();
        let deletion = |object: &'a Object| {
            let owned = with_dependents([object], all);
            // It may have adopted an object that was there before it.
            let is_older =
                |other: &Object| age(other) < age(object) && created.iter().all(|it| it.uid() != other.uid());
            Deletion {
                object,
                orphans: all.iter().any(|it| owned.contains(it.uid()) && (is_older(it) || has_finalizer(it))),
            }
        };
        let deletions: Vec<Deletion> =
            created.iter().copied().filter(|it| !staying.contains(it.uid())).map(deletion).collect();
        let mut going = with_dependents(deletions.iter().filter(|it| !it.orphans).map(|it| it.object), all);
        going.extend(deletions.iter().map(|it| it.object.uid()));
        let claims = all.iter().filter(|object| object.is("PersistentVolumeClaim") && going.contains(object.uid()));
        let own_volumes = deletions.iter().map(|it| it.object).filter(|object| object.is("PersistentVolume"));
        let volumes = claims.map(|claim| claim.text("/spec/volumeName")).chain(own_volumes.map(Object::name));
        Self { volumes: volumes.filter(|name| !name.is_empty()).collect(), deletions, held }
    }
}

/// The objects of a namespace that neither the cluster nor an owner that is gone has made.
pub fn others_objects(all: &[Object]) -> Vec<&Object> {
    let is_automatic = |object: &Object| {
        let is_default_account = object.is("ServiceAccount") && object.name() == "default";
        let is_derived = omission(object, all) == Some(Omission::LeftToController) || !object.owners().is_empty();
        object.is_being_deleted()
            || is_default_account
            || object.is("Endpoints")
            || is_derived && !object.is("PersistentVolumeClaim")
    };
    all.iter().filter(|object| !is_automatic(object)).collect()
}
