//! Typed actions, one a file, each with its arguments, plan, change and undo.

pub mod arguments;
pub mod assert;
pub mod catalogue;
pub mod certificates;
pub mod control_plane;
pub mod controller_manager;
pub mod etcd;
pub mod host;
pub mod inventory;
pub mod kube;
pub mod kubeadm;
pub mod kubelet;
pub mod kubespray;
pub mod pod;
pub mod rbd;
pub mod restore;
pub mod rke;
pub mod rke2;
pub mod upgrade;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::model::fault::Result;
use crate::model::work::{Finding, Output};
use crate::operations::context::{Reader, Writer};

/// An action that only looks. It fails if what it sees is not as asked.
trait Query: DeserializeOwned + JsonSchema + 'static {
    async fn read(&self, cx: &Reader<'_>) -> Result<Output>;
}

/// An action that changes something.
trait Action: DeserializeOwned + JsonSchema + 'static {
    /// What `inspect` saw. It is journalled before `apply` starts.
    type Memo: Serialize + DeserializeOwned;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Self::Memo>>;

    /// After a crash this is called again with the same memo, however far it had come.
    async fn apply(&self, cx: &Writer<'_>, memo: &Self::Memo) -> Result<Output>;
}

trait Reversible: Action {
    /// Copes with a change that is whole, half-made, not begun or already undone.
    async fn undo(&self, cx: &Writer<'_>, memo: &Self::Memo) -> Result<Output>;

    /// Called after the last undo of the rollback, if `undo` gave an output that is `awaiting_check`.
    /// `host_changed_since` says that an earlier change to the same host was undone in between.
    async fn verify_undo(&self, _cx: &Writer<'_>, _memo: &Self::Memo, _host_changed_since: bool) -> Result<Output> {
        Ok(Output::default())
    }
}
