//! `kube.delete`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::resource::Reference;
use crate::actions::{Action, Reversible, Scope};
use crate::model::Value;
use crate::model::fault::Result;
use crate::model::work::Effect;
use crate::operations::context::{Reader, Writer};
use crate::operations::object_edit::Edit;
use crate::operations::output::{Finding, Output};

/// These take data with them that no copy of the object brings back.
const CASCADING: [&str; 5] =
    ["Namespace", "PersistentVolume", "PersistentVolumeClaim", "CustomResourceDefinition", "Node"];

/// Deletes one object. The undo creates it again, under a new UID.
#[derive(Deserialize, JsonSchema)]
pub struct Delete {
    #[serde(flatten)]
    reference: Reference,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct DeletedObject {
    /// Spares a successor of the same name, should the deletion be repeated.
    uid: Value,
    cascades: bool,
    edit: Edit,
}

impl Action for Delete {
    const NAME: &str = "kube.delete";
    const SCOPE: Scope = Scope::Cluster;
    const EFFECT: Effect = Effect::Reversible;
    type Outputs = ();
    type Memo = DeletedObject;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<DeletedObject>> {
        let path = self.reference.path(cx.cluster).await?;
        let Some(object) = cx.cluster.get::<Value>(&path).await? else {
            return Ok(Finding::settled(format!("there is no {}", self.reference)));
        };
        let uid = object["metadata"]["uid"].clone();
        let cascades = CASCADING.iter().any(|kind| object["kind"] == *kind);
        Ok(match Edit::new(&path, Some(object), None).finding("delete", &self.reference) {
            Finding::Needed(mut change, edit) => {
                if cascades {
                    change.notes.push("a rollback recreates the object, but not its contents".to_owned());
                }
                Finding::Needed(change, DeletedObject { uid, cascades, edit })
            }
            Finding::Settled(output) => Finding::Settled(output),
        })
    }

    async fn apply(&self, cx: &Writer<'_>, deleted: &DeletedObject) -> Result<Output> {
        cx.delete(
            &deleted.edit.path,
            &json!({"propagationPolicy": "Background", "preconditions": {"uid": deleted.uid}}),
        )
        .await?;
        Ok(Output::new(format!("deleted {}", self.reference)))
    }
}

impl Reversible for Delete {
    async fn undo(&self, cx: &Writer<'_>, deleted: &DeletedObject) -> Result<Output> {
        let lost = deleted
            .cascades
            .then(|| format!("Restore the contents of {}: the object was recreated, but is empty", self.reference));
        Ok(deleted.edit.take_back(cx).await?.leaving(lost))
    }
}
