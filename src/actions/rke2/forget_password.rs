//! `rke2.forget_password`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::actions::{Action, Reversible, Scope};
use crate::layout::rke2::password::secret_path;
use crate::model::Value;
use crate::model::fault::Result;
use crate::model::name::NodeName;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer, require};
use crate::operations::object_edit::Edit;
use crate::operations::output::{Finding, Output};

/// Deletes the Secret with the hash of a node's password. The server makes a new one when the host next asks to join.
#[derive(Deserialize, JsonSchema)]
pub struct ForgetPassword {
    /// The Node's name.
    node: NodeName,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Stale {
    uid: Value,
    hash: Value,
    deletion: Edit,
}

impl Action for ForgetPassword {
    const NAME: &str = "rke2.forget_password";
    const SCOPE: Scope = Scope::Node;
    const EFFECT: Effect = Effect::Reversible;
    const IS_INTERNAL: bool = true;
    type Outputs = ();
    type Memo = Stale;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Stale>> {
        let path = secret_path(&self.node);
        let Some(secret) = cx.cluster.get::<Value>(&path).await? else {
            return Ok(Finding::settled("there is no node password Secret"));
        };
        let uid = secret["metadata"]["uid"].clone();
        let hash = secret["data"].clone();
        let change = Change::new(format!(
            "delete the Secret kube-system/{}.node-password.rke2, so that this host can join under that node name",
            self.node
        ));
        Ok(Finding::Needed(change, Stale { uid, hash, deletion: Edit::new(&path, Some(secret), None) }))
    }

    async fn apply(&self, cx: &Writer<'_>, stale: &Stale) -> Result<Output> {
        cx.delete(&stale.deletion.path, &json!({"preconditions": {"uid": stale.uid}})).await?;
        Ok(Output::new(format!("deleted the old node password of {}", self.node)))
    }
}

impl Reversible for ForgetPassword {
    /// The Secret is immutable, and the server may make another between its deletion and its return.
    async fn undo(&self, cx: &Writer<'_>, stale: &Stale) -> Result<Output> {
        let path = &stale.deletion.path;
        cx.wait(30, async || {
            let present = cx.cluster.get::<Value>(path).await?;
            if let Some(successor) = present.filter(|secret| secret["data"] != stale.hash) {
                cx.delete(path, &json!({"preconditions": {"uid": successor["metadata"]["uid"]}})).await?;
            }
            let output = stale.deletion.take_back(cx).await?;
            let is_back = cx.cluster.get::<Value>(path).await?.is_some_and(|secret| secret["data"] == stale.hash);
            require(is_back, || "the server keeps recreating the Secret".to_owned()).map(|()| output)
        })
        .await
    }
}
