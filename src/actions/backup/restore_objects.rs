//! `backup.restore_objects`

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Source;
use crate::actions::{Action, Reversible, Scope};
use crate::cluster::collect::admission::has_failed;
use crate::cluster::collect::kinds;
use crate::decide::objects::cleaning::TOKEN_TYPE;
use crate::decide::objects::plan::{Difference, LiveObjects, ObjectPlan, current_owners};
use crate::decide::objects::selection::Selection;
use crate::decide::objects::volumes::VolumeFate;
use crate::decide::objects::{Object, RESTORED_BY, SavedObjects};
use crate::formats::objects::escape;
use crate::model::fault::{Fault, Result};
use crate::model::impact::Impact;
use crate::model::work::{Change, Effect};
use crate::model::{Value, text};
use crate::operations::backup::{objects, objects_rollback};
use crate::operations::context::{Reader, Writer, require};
use crate::operations::object_edit::Edit;
use crate::operations::output::{Finding, Output};
use crate::transport::kube::{PatchKind, Write};

const NO_CONTENTS: &str = "a backup has no volume's contents, only the claims and the PersistentVolumes";

/// Creates a namespace's objects, or single ones, from a backup in the running cluster. Even its plan reads the backup
/// as `backup.verify` does. The undo deletes only what it created, and retains every volume.
#[derive(Deserialize, JsonSchema)]
pub struct RestoreObjects {
    #[serde(flatten)]
    source: Source,
    /// The namespace to restore, or that of `objects`, where it is `default` unless given.
    namespace: Option<String>,
    /// Only these, as `KIND/NAME`, separated by commas.
    objects: Option<String>,
    /// Also change the objects that exist and differ.
    #[serde(default)]
    overwrite: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Restoration {
    namespace: String,
    /// The paths of the objects to create. Their content is read from the backup again.
    create: Vec<String>,
    overwrite: Vec<Edit>,
}

impl RestoreObjects {
    async fn look(&self, cx: &Reader<'_>) -> Result<(Selection, Arc<SavedObjects>, LiveObjects)> {
        let selection = Selection::parse(self.namespace.as_deref(), self.objects.as_deref())?;
        let key = format!("{} {selection:?}", self.source.open(cx).await?.snapshot.sha256);
        let read = async || {
            let scratch = self.source.scratch(cx).await?;
            scratch.read(cx, async |server| objects::read_saved(server, &selection).await).await
        };
        let saved = cx.cluster.saved_objects(key, read).await?;
        let live = objects::read_live(cx.cluster, &saved, &selection.namespace).await?;
        Ok((selection, saved, live))
    }

    fn follow_ups(&self, saved: &SavedObjects, plan: &ObjectPlan) -> Vec<String> {
        let (_, kept) = plan.split_differences(self.overwrite);
        let kept: Vec<String> = kept.iter().map(|it| it.live.label()).collect();
        let how = if self.overwrite {
            "Such kinds are never overwritten"
        } else {
            "With -e overwrite=true, the plan shows how"
        };
        let lost = plan.claims.iter().filter(|(_, fate)| !fate.keeps_volume());
        let lost: Vec<&str> = lost.map(|(claim, _)| claim.name()).collect();
        let tokens: Vec<&str> = plan
            .create
            .iter()
            .filter(|it| it.is("Secret") && it.text("/type") == TOKEN_TYPE)
            .map(Object::name)
            .collect();
        let unreadable = &saved.unreadable;
        [
            (!kept.is_empty()).then(|| {
                format!("These differ from the backup, and were not changed: {}. {how}", text::list_some(&kept, 20))
            }),
            (!lost.is_empty()).then(|| {
                format!("Restore the data of these claims from your storage's own backups: {}", text::list(&lost))
            }),
            (!tokens.is_empty()).then(|| {
                format!("Give clients outside the cluster the new tokens in these Secrets: {}", text::list(&tokens))
            }),
            (!unreadable.is_empty()).then(|| {
                format!(
                    "Create these again yourself, because only their conversion webhook could read them: {}",
                    text::list(unreadable)
                )
            }),
        ]
        .into_iter()
        .flatten()
        .collect()
    }
}

/// It refuses a change that the API would, such as one of an immutable field.
async fn overwriting(cx: &Reader<'_>, difference: &Difference) -> Result<Finding<Edit>> {
    let label = difference.live.label();
    let edit = Edit::new(&difference.live.path(), Some(difference.before.clone()), Some(difference.after.clone()));
    edit.dry_run(cx).await.map_err(|fault| {
        fault
            .within(format!("{label} cannot be overwritten"))
            .hint("delete it, so that it is created again, or name only the others with -e objects=")
    })?;
    Ok(edit.finding("overwrite", &label))
}

impl Action for RestoreObjects {
    const NAME: &str = "backup.restore_objects";
    const SCOPE: Scope = Scope::Cluster;
    const EFFECT: Effect = Effect::Reversible;
    const IMPACT: Impact = Impact::None;
    type Outputs = ();
    type Memo = Restoration;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Restoration>> {
        let (selection, saved, live) = self.look(cx).await?;
        let plan = ObjectPlan::new(&saved, &live)?;
        let mut lines = vec![format!("from {}", self.source.open(cx).await?.describe())];
        lines.extend(plan.describe(self.overwrite));
        lines.extend(
            saved.unreadable.iter().map(|kind| format!("{kind} cannot be read without their conversion webhook")),
        );
        lines.extend(saved.selected.iter().any(|it| it.is("PersistentVolumeClaim")).then(|| NO_CONTENTS.to_owned()));
        let mut change = Change::new(lines.join("\n"));
        let mut overwrite = Vec::new();
        for difference in plan.split_differences(self.overwrite).0 {
            if let Finding::Needed(own, edit) = overwriting(cx, difference).await? {
                change.diffs.extend(own.diffs);
                overwrite.push(edit);
            }
        }
        if plan.create.is_empty() && overwrite.is_empty() {
            let output = Output::new(format!("there is nothing to create {}", change.summary));
            return Ok(Finding::Settled(output.leaving(self.follow_ups(&saved, &plan))));
        }
        let create = plan.create.iter().map(Object::path).collect();
        Ok(Finding::Needed(change, Restoration { namespace: selection.namespace, create, overwrite }))
    }

    async fn apply(&self, cx: &Writer<'_>, restoration: &Restoration) -> Result<Output> {
        let (_, saved, live) = self.look(cx).await?;
        let plan = ObjectPlan::new(&saved, &live)?;
        let planned: HashSet<&String> = restoration.create.iter().collect();
        let is_planned = |object: &Object| planned.contains(&object.path());
        for (claim, _) in plan.claims.iter().filter(|(claim, fate)| *fate == VolumeFate::Rebound && is_planned(claim)) {
            reserve_volume(cx, claim).await?;
        }
        for edit in &restoration.overwrite {
            edit.make(cx).await?;
        }
        for object in plan.create.iter().filter(|object| is_planned(object)) {
            cx.say(&format!("creating {}", object.label()));
            create(cx, object).await.map_err(|fault| fault.within(format!("{} cannot be created", object.label())))?;
        }

        let now = objects::read_live(cx.cluster, &saved, &restoration.namespace).await?;
        let own = |object: &Object| now.objects.get(&object.path()).filter(|own| own.is_restored_by(&cx.job.run));
        // A controller may copy the annotation to what it makes.
        let created: Vec<(&Object, &Object)> =
            saved.selected.iter().filter(|it| is_planned(it)).filter_map(|it| Some((it, own(it)?))).collect();
        restore_owners(cx, &created).await?;
        for (_, claim) in
            created.iter().filter(|(_, it)| it.is("PersistentVolumeClaim") && !it.text("/spec/volumeName").is_empty())
        {
            await_binding(cx, claim).await?;
        }
        let missing: Vec<&String> = restoration.create.iter().filter(|path| !now.objects.contains_key(*path)).collect();
        require(missing.is_empty(), || {
            format!("these were deleted as soon as they were created: {}", text::list(&missing))
        })
        .map_err(|fault| fault.hint("pause the controller that prunes them, such as a GitOps tool"))?;
        let count =
            now.objects.values().filter(|object| is_planned(object) && object.is_restored_by(&cx.job.run)).count();
        let mut summary = format!("created {}", text::count(count, "object"));
        summary.extend(
            (!restoration.overwrite.is_empty()).then(|| format!(", and overwrote {}", restoration.overwrite.len())),
        );
        // Somebody else may have created an object meanwhile.
        let mut differing = ObjectPlan::new(&saved, &now).map_or(plan.differing, |after| after.differing);
        differing.retain(|it| !it.live.is_restored_by(&cx.job.run));
        Ok(Output::new(summary).leaving(self.follow_ups(&saved, &ObjectPlan { differing, ..plan })))
    }
}

impl Reversible for RestoreObjects {
    async fn undo(&self, cx: &Writer<'_>, restoration: &Restoration) -> Result<Output> {
        for edit in &restoration.overwrite {
            edit.take_back(cx).await?;
        }
        let outcome = objects_rollback::delete_created(cx, &restoration.create, &restoration.namespace).await?;
        let mut summary = format!("deleted {}", text::count(outcome.deleted, "restored object"));
        summary.extend(
            (!restoration.overwrite.is_empty()).then(|| format!(", and put {} back", restoration.overwrite.len())),
        );
        Ok(Output::new(summary).leaving(outcome.follow_ups))
    }
}

/// A released volume waits for the old claim's UID. Without that, it waits for any claim of this name, and for no other.
async fn reserve_volume(cx: &Writer<'_>, claim: &Object) -> Result<()> {
    let path = format!("/api/v1/persistentvolumes/{}", escape(claim.text("/spec/volumeName")));
    let reference = json!({"namespace": claim.namespace(), "name": claim.name(), "uid": null, "resourceVersion": null});
    cx.write(&path, Write::Patch(PatchKind::Merge, &json!({"spec": {"claimRef": reference}}))).await?.ok().map(drop)
}

async fn create(cx: &Writer<'_>, object: &Object) -> Result<()> {
    let mut value = object.value.clone();
    value["metadata"]["annotations"][RESTORED_BY] = cx.job.run.clone().into();
    let collection = object.kind.collection(Some(object.namespace()));
    // A new definition is served only after a moment, and a webhook may be one of the restored pods.
    let reply = cx.wait(300, async || {
        let reply = cx.write(&collection, Write::Create(&value)).await?;
        if matches!(reply.status, 404 | 429) || has_failed(&reply) { Err(reply.fault()) } else { Ok(reply) }
    });
    match reply.await? {
        // The cluster makes this one as soon as the namespace is there.
        reply if reply.status == 409 && object.is("ServiceAccount") && object.name() == "default" => {
            cx.write(&object.path(), Write::Patch(PatchKind::Merge, &value)).await?.ok().map(drop)
        }
        reply if reply.status == 409 => Ok(()),
        reply => reply
            .ok()
            .map(drop)
            .map_err(|fault: Fault| fault.hint("fix that, or name only the others with -e objects=")),
    }
}

/// `created` are the saved objects, each with the live one that this run has made of it.
async fn restore_owners(cx: &Writer<'_>, created: &[(&Object, &Object)]) -> Result<()> {
    let server = cx.cluster.api().await?;
    let all = kinds::read(&server).await?;
    let mut uids = HashMap::<String, Option<String>>::new();
    // One that has owners already was adopted by its controller.
    for (saved, live) in created.iter().filter(|(saved, live)| !saved.owners().is_empty() && live.owners().is_empty()) {
        for owner in saved.owners() {
            let group = owner["apiVersion"].as_str().and_then(|it| it.split_once('/')).unwrap_or_default().0;
            let kind = all.stored.iter().find(|kind| kind.group == group && owner["kind"] == kind.name);
            if let Some((kind, name)) =
                kind.zip(owner["name"].as_str()).filter(|_| !uids.contains_key(&owner["uid"].to_string()))
            {
                let found =
                    kinds::get(&server, kind, live.namespace(), name).await?.filter(|it| !it.is_being_deleted());
                uids.insert(owner["uid"].to_string(), found.map(|it| it.uid().to_owned()));
            }
        }
        let owners = current_owners(saved, |owner| uids.get(&owner["uid"].to_string())?.clone());
        if !owners.is_empty() {
            let patch = json!({"metadata": {"ownerReferences": owners}});
            cx.write(&live.path(), Write::Patch(PatchKind::Merge, &patch)).await?.ok()?;
        }
    }
    Ok(())
}

async fn await_binding(cx: &Writer<'_>, claim: &Object) -> Result<()> {
    cx.wait(120, async || {
        let now = cx.cluster.get::<Value>(&claim.path()).await?.unwrap_or_default();
        require(now["status"]["phase"] == "Bound", || {
            format!("the claim {} is not bound to {}", claim.name(), claim.text("/spec/volumeName"))
        })
        .map_err(|fault| {
            fault.hint("check that the controller-manager runs, and read `kubectl describe` of the volume")
        })
    })
    .await
}
