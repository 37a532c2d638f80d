//! Deletes the objects that a run has restored, and nothing else.

use serde_json::json;

use crate::cluster::collect::kinds;
use crate::decide::objects::Object;
use crate::decide::objects::kind::{Kind, Kinds};
use crate::decide::objects::rollback::{Rollback, others_objects};
use crate::formats::objects::escape;
use crate::model::fault::Result;
use crate::model::{Value, text};
use crate::operations::context::{Writer, require};
use crate::transport::kube::{PatchKind, Write};

#[derive(Default)]
pub struct Outcome {
    pub deleted: usize,
    pub follow_ups: Vec<String>,
}

/// The objects of a namespace, and the kinds that cannot be listed.
async fn contents(cx: &Writer<'_>, all: &Kinds, namespace: &str) -> Result<(Vec<Object>, Vec<String>)> {
    let server = cx.cluster.api().await?;
    let (mut objects, mut unlisted) = (Vec::new(), Vec::new());
    for (kind, items) in kinds::list_each(&server, all.namespaced(), Some(namespace), Object::new).await {
        match items {
            Ok(items) => objects.extend(items),
            Err(_) if kind.is_custom => unlisted.push(kind.label()),
            Err(fault) => return Err(fault),
        }
    }
    Ok((objects, unlisted))
}

/// Gives the volume's name if it would have been deleted with the claim.
async fn retain_volume(cx: &Writer<'_>, name: &str) -> Result<Option<String>> {
    let path = format!("/api/v1/persistentvolumes/{}", escape(name));
    let volume = cx.cluster.get::<Value>(&path).await?;
    if volume.is_none_or(|volume| volume["spec"]["persistentVolumeReclaimPolicy"] == "Retain") {
        return Ok(None);
    }
    let patch = json!({"spec": {"persistentVolumeReclaimPolicy": "Retain"}});
    cx.write(&path, Write::Patch(PatchKind::Merge, &patch)).await?.ok().map(|_| Some(name.to_owned()))
}

async fn delete(cx: &Writer<'_>, object: &Object, orphans: bool) -> Result<()> {
    let policy = if orphans { "Orphan" } else { "Background" };
    cx.delete(&object.path(), &json!({"propagationPolicy": policy, "preconditions": {"uid": object.uid()}})).await
}

async fn await_deletion(cx: &Writer<'_>, objects: &[&Object]) -> Result<()> {
    for object in objects {
        cx.wait(300, async || {
            let now = cx.cluster.get::<Value>(&object.path()).await?;
            require(now.is_none_or(|now| now["metadata"]["uid"] != object.uid()), || {
                format!("{} is still being deleted", object.label())
            })
            .map_err(|fault| fault.hint("`kubectl describe` names the finalizer that holds it"))
        })
        .await?;
    }
    Ok(())
}

/// `paths` are those of the objects that the run set out to create, in that order.
pub async fn delete_created(cx: &Writer<'_>, paths: &[String], namespace: &str) -> Result<Outcome> {
    let run = &cx.job.run;
    let all = kinds::read(&cx.cluster.api().await?).await?;
    let mut created = Vec::new();
    for path in paths.iter().rev() {
        let Some(value) = cx.cluster.get::<Value>(path).await? else { continue };
        let (group, version) =
            value["apiVersion"].as_str().map(|it| it.split_once('/').unwrap_or(("", it))).unwrap_or_default();
        let kind = all.stored.iter().find(|kind| kind.group == group && value["kind"] == kind.name);
        let kind = kind.map(|kind| Kind { version: version.to_owned(), ..kind.clone() });
        created.extend(kind.map(|kind| Object::new(&kind, value)).filter(|object| object.is_restored_by(run)));
    }
    let (present, _) = contents(cx, &all, namespace).await?;
    let mut outcome = Outcome::default();
    let is_container = |object: &&Object| object.is("Namespace") || object.is("CustomResourceDefinition");
    let (containers, objects): (Vec<&Object>, Vec<&Object>) = created.iter().partition(is_container);
    let Rollback { deletions, held, volumes } = Rollback::new(&objects, &present);
    let mut retained = Vec::new();
    for volume in volumes {
        retained.extend(retain_volume(cx, volume).await?);
    }
    outcome.follow_ups.extend((!retained.is_empty()).then(|| {
        format!(
            "These volumes now have the reclaim policy Retain, so that the rollback deleted no data: {}",
            text::list(&retained)
        )
    }));

    for deletion in &deletions {
        delete(cx, deletion.object, deletion.orphans).await?;
    }
    await_deletion(cx, &Vec::from_iter(deletions.iter().map(|deletion| deletion.object))).await?;
    outcome.deleted = deletions.len();
    outcome.follow_ups.extend(held.iter().map(|object| {
        format!("{} and what it owns were not deleted, because its operator's finalizer may delete data. Delete it yourself if that is safe", object.label())
    }));

    for container in containers {
        let others: Vec<String> = if container.is("Namespace") {
            let (objects, unlisted) = contents(cx, &all, container.name()).await?;
            others_objects(&objects).into_iter().map(Object::label).chain(unlisted).collect()
        } else {
            let kind = all.find(container.name())?;
            let items = cx.cluster.list::<Value>(&kind.collection(None)).await?;
            items.into_iter().map(|value| Object::new(kind, value).label()).collect()
        };
        if others.is_empty() {
            delete(cx, container, false).await?;
            await_deletion(cx, &[container]).await?;
            outcome.deleted += 1;
        } else {
            outcome.follow_ups.push(format!(
                "{} was not deleted, because that would delete {} too",
                container.label(),
                text::list_some(&others, 10)
            ));
        }
    }
    Ok(outcome)
}
