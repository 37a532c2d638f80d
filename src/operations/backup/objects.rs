//! Reads selected objects from a backup, and what the cluster has of them.

use std::collections::{BTreeMap, BTreeSet};

use crate::cluster::Cluster;
use crate::cluster::api::{PAGE_ITEMS, all_pages};
use crate::cluster::collect::kinds;
use crate::decide::objects::kind::{Kind, Kinds};
use crate::decide::objects::plan::LiveObjects;
use crate::decide::objects::selection::Selection;
use crate::decide::objects::{Listed, Object, SavedObjects};
use crate::model::fault::{Fault, FaultKind, Result};
use crate::model::{Value, text};
use crate::transport::kube::ApiServer;

/// The API server gives this failure no code of its own.
pub fn needs_webhook(kind: &Kind, fault: &Fault) -> bool {
    kind.has_conversion_webhook && fault.message.contains("conversion webhook")
}

/// Why the scratch API server cannot list a kind.
pub fn unreadable(kind: &Kind, fault: Fault) -> Fault {
    if fault.kind == FaultKind::LinkLost {
        return fault;
    }
    fault.within(format!("the backup's {} cannot be read", kind.label())).hint(
        "if they are encrypted at rest, the encryption configuration lacks their key, or its KMS plugin is down; \
         otherwise use another backup",
    )
}

async fn require(server: &ApiServer, kind: &Kind, namespace: &str, name: &str) -> Result<Object> {
    match kinds::get(server, kind, namespace, name).await.map_err(|fault| unreadable(kind, fault))? {
        Some(object) => Ok(object),
        None => {
            let all: Vec<Value> = kinds::list(server, &kind.collection(None)).await?;
            let (here, elsewhere): (Vec<Object>, Vec<Object>) = all
                .into_iter()
                .map(|value| Object::new(kind, value))
                .partition(|it| !kind.is_namespaced || it.namespace() == namespace);
            let namespaces: Vec<&str> =
                elsewhere.iter().filter(|it| it.name() == name).map(Object::namespace).collect();
            let mut unknown = Fault::unknown(&kind.name, name, here.iter().map(Object::name));
            if let Some(first) = namespaces.first() {
                unknown = unknown
                    .hint(format!("it has one in {}; add -e namespace={first}", text::list_some(&namespaces, 5)));
            }
            let place = if kind.is_namespaced { format!(" in the namespace {namespace}") } else { String::new() };
            Err(Fault { message: format!("the backup has no {} {name}{place}", kind.name), ..unknown })
        }
    }
}

/// `server` is the scratch one.
pub async fn read_saved(server: &ApiServer, selection: &Selection) -> Result<SavedObjects> {
    let all: Kinds = kinds::read(server).await?;
    let namespace = &selection.namespace;
    let own_namespace = require(server, all.find("namespaces")?, "", namespace).await?;
    let mut saved = SavedObjects { are_named: !selection.objects.is_empty(), ..SavedObjects::default() };
    for (kind, name) in &selection.objects {
        saved.selected.push(require(server, all.find(kind)?, namespace, name).await?);
    }
    if saved.are_named {
        saved.dependencies.extend(saved.selected.iter().any(|it| it.kind.is_namespaced).then_some(own_namespace));
    } else {
        saved.selected.push(own_namespace);
        for (kind, items) in kinds::list_each(server, all.namespaced(), Some(namespace), Listed::new).await {
            match items {
                Ok(items) => saved.add_listed(kind, items),
                Err(fault) if needs_webhook(kind, &fault) => saved.unreadable.push(kind.label()),
                Err(fault) => return Err(unreadable(kind, fault)),
            }
        }
    }
    let mut needed = BTreeSet::new();
    for object in &saved.selected {
        let volume =
            Some(object.text("/spec/volumeName")).filter(|it| object.is("PersistentVolumeClaim") && !it.is_empty());
        needed.extend(volume.map(|name| ("persistentvolumes", name.to_owned())));
        needed.extend(object.kind.is_custom.then(|| ("customresourcedefinitions", object.kind.full_name())));
    }
    for (kind, name) in needed {
        saved.dependencies.extend(kinds::get(server, all.find(kind)?, "", &name).await?);
    }
    Ok(saved)
}

/// It refuses a kind that the cluster no longer serves in the backup's version.
pub async fn read_live(cluster: &Cluster, saved: &SavedObjects, namespace: &str) -> Result<LiveObjects> {
    let all = || saved.dependencies.iter().chain(&saved.selected);
    let by_collection: BTreeMap<String, &Kind> =
        all().map(|it| (it.kind.collection(Some(namespace)), &it.kind)).collect();
    let mut live = LiveObjects::default();
    let mut unserved = Vec::new();
    for (path, kind) in by_collection {
        // A cluster has many of these, and some are large.
        if matches!(kind.built_in(), "Namespace" | "CustomResourceDefinition" | "Pod") {
            for path in all().filter(|object| object.kind == *kind).map(Object::path) {
                live.objects.extend(cluster.get::<Value>(&path).await?.map(|value| (path, Object::new(kind, value))));
            }
            continue;
        }
        let items = all_pages::<Value>(&path, PAGE_ITEMS, async |path| {
            cluster.ask(async |server| server.get(path).await).await
        })
        .await?;
        unserved.extend(items.is_none().then_some(kind));
        let objects = items.into_iter().flatten().map(|value| Object::new(kind, value));
        live.objects.extend(objects.map(|object| (object.path(), object)));
    }
    let is_defined = |kind: &Kind| {
        live.objects.values().any(|it| it.is("CustomResourceDefinition") && it.name() == kind.full_name())
    };
    Fault::all(unserved.into_iter().filter(|kind| !kind.is_custom || is_defined(kind)).map(|kind| {
        Fault::new(format!(
            "the cluster no longer serves {} in {}, the backup's version",
            kind.label(),
            kind.api_version()
        ))
        .hint("name the other objects with -e objects=, or use a newer backup")
    }))?;
    if all().any(|object| object.is("Service")) {
        live.services = cluster.list("/api/v1/services").await?;
    }
    Ok(live)
}
