//! One object's change, kept as its two states so that it can be made again or taken back.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::context::{Reader, Writer, require};
use super::output::{Finding, Output};
use crate::model::fault::Result;
use crate::model::secrets::{self, kubernetes};
use crate::model::work::{Change, Diff, SECRET_CHANGES};
use crate::model::{Fields, Value, to_value};
use crate::transport::kube::{PatchKind, Write};

const SERVER_FIELDS: [&str; 5] = ["managedFields", "resourceVersion", "uid", "creationTimestamp", "generation"];

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Edit {
    pub path: String,
    before: Option<Value>,
    after: Option<Value>,
}

impl Edit {
    pub fn new(path: &str, before: Option<Value>, after: Option<Value>) -> Self {
        let authored = |mut object: Value| {
            kubernetes::remember(&object);
            object.as_object_mut().map(|fields| fields.shift_remove("status"));
            if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
                metadata.retain(|name, _| !SERVER_FIELDS.contains(&name.as_str()));
            }
            object
        };
        Self { path: path.to_owned(), before: before.map(authored), after: after.map(authored) }
    }

    pub fn finding(self, verb: &str, what: &impl std::fmt::Display) -> Finding<Self> {
        if self.before == self.after {
            return Finding::settled(format!("{what} is up to date"));
        }
        // A Secret's values are masked before they are laid out as YAML, which could fold them past recognition.
        let masked = |object: &Value| {
            let mut object = object.clone();
            kubernetes::mask(&mut object);
            secrets::FreeText::redacted(&object)
        };
        let states = [&self.before, &self.after];
        let shown = states.map(|state| state.as_ref().map(masked));
        let as_yaml =
            |state: &Option<Value>| state.iter().filter_map(|it| serde_saphyr::to_string(it).ok()).collect::<String>();
        let mut diff = Diff::new(what.to_string(), &as_yaml(&shown[0]), &as_yaml(&shown[1]));
        if shown.each_ref() != states {
            let unshown = Diff::unshown(&diff.target, SECRET_CHANGES, &[&to_value(states).to_string()]);
            diff = if diff.unified.is_empty() { unshown } else { Diff { unified: diff.unified, ..unshown } };
        }
        Finding::Needed(Change::new(format!("{verb} {what}")).diff(diff), self)
    }

    /// Asks whether the API would accept the change of an object that exists.
    pub async fn dry_run(&self, cx: &Reader<'_>) -> Result<()> {
        let Some((before, after)) = self.before.as_ref().zip(self.after.as_ref()) else { return Ok(()) };
        cx.cluster
            .dry_run(&self.path, Write::Patch(PatchKind::Merge, &merge_patch(before, after)))
            .await?
            .ok()
            .map(drop)
    }

    pub async fn make(&self, cx: &Writer<'_>) -> Result<()> {
        go(cx, &self.path, self.before.as_ref(), self.after.as_ref()).await
    }

    /// Restores only the fields that this edit changed.
    pub async fn take_back(&self, cx: &Writer<'_>) -> Result<Output> {
        go(cx, &self.path, self.after.as_ref(), self.before.as_ref())
            .await
            .map(|()| Output::new(format!("restored {}", self.path)))
    }
}

async fn go(cx: &Writer<'_>, path: &str, from: Option<&Value>, to: Option<&Value>) -> Result<()> {
    match (from, to) {
        (Some(from), Some(to)) => {
            cx.write(path, Write::Patch(PatchKind::Merge, &merge_patch(from, to))).await?.ok().map(drop)
        }
        (None, Some(object)) => {
            cx.wait(120, async || {
                let present = cx.cluster.get::<Value>(path).await?;
                require(present.as_ref().is_none_or(|object| object["metadata"]["deletionTimestamp"].is_null()), || {
                    format!("{path} is still being deleted")
                })
            })
            .await?;
            let reply = cx
                .write(path.rsplit_once('/').map_or(path, |(collection, _)| collection), Write::Create(object))
                .await?;
            if reply.status == 409 { Ok(()) } else { reply.ok().map(drop) }
        }
        (_, None) => {
            cx.delete(path, &json!({"propagationPolicy": "Background"})).await?;
            cx.wait(120, async || {
                require(cx.cluster.get::<Value>(path).await?.is_none(), || format!("{path} is still being deleted"))
                    .map_err(|fault| fault.hint("check its finalizers"))
            })
            .await
        }
    }
}

/// The JSON merge patch that turns `from` into `to`.
fn merge_patch(from: &Value, to: &Value) -> Value {
    let (Some(from), Some(to)) = (from.as_object(), to.as_object()) else { return to.clone() };
    // A mapping that goes is emptied key by key, which spares what others have added to it since.
    let clear = |old: &Value| if old.is_object() { merge_patch(old, &json!({})) } else { Value::Null };
    let is_open_mapping = |name: &str| matches!(name, "labels" | "annotations" | "data");
    let removed = from.iter().filter(|(name, _)| !to.contains_key(*name));
    let mut patch: Fields = removed
        .map(|(name, old)| (name.clone(), if is_open_mapping(name) { clear(old) } else { Value::Null }))
        .collect();
    for (name, new) in to.iter().filter(|(name, new)| from.get(*name) != Some(new)) {
        patch.insert(name.clone(), merge_patch(from.get(name).unwrap_or(&Value::Null), new));
    }
    patch.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_holds_only_what_differs() {
        let patch = merge_patch(
            &json!({"a": {"x": 1, "y": 2}, "b": 1, "labels": {"l": "1"}}),
            &json!({"a": {"x": 1, "y": 3}, "c": [1]}),
        );
        assert_eq!(patch, json!({"a": {"y": 3}, "b": null, "c": [1], "labels": {"l": null}}));
    }
}
