//! Typed actions, one a file, each with its arguments, plan, change and undo.

pub mod address;
pub mod arguments;
pub mod assert;
pub mod backup;
pub mod ca;
pub mod catalogue;
pub mod certificates;
pub mod control_plane;
pub mod controller_manager;
pub mod encryption;
pub mod etcd;
#[cfg(test)]
mod example;
pub mod host;
pub mod inventory;
pub mod kube;
pub mod kubeadm;
pub mod kubelet;
pub mod kubespray;
pub mod pod;
pub mod rbd;
pub mod rebuild;
pub mod restore;
pub mod rke;
pub mod rke2;
pub mod upgrade;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::decide::host_change::HostChange;
use crate::model::fault::Result;
use crate::model::impact::Impact;
use crate::model::work::Effect;
use crate::operations::context::{Reader, Writer};
use crate::operations::host_change::{self, Touched};
use crate::operations::output::{Finding, Output};

/// Where an action works.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// On the operator's machine.
    Local,
    /// On each of the step's `hosts`, as root if `become` says so.
    Host,
    /// On each of the step's `hosts`, as root.
    HostAsRoot,
    /// On each of the step's `hosts`, as root, and through the cluster's APIs.
    Node,
    /// Through the cluster's APIs.
    Cluster,
}

impl Scope {
    pub fn needs_hosts(self) -> bool {
        matches!(self, Self::Host | Self::HostAsRoot | Self::Node)
    }

    pub fn needs_cluster(self) -> bool {
        matches!(self, Self::Node | Self::Cluster)
    }
}

/// An action that only looks. It fails if what it sees is not as asked.
trait Query: DeserializeOwned + JsonSchema + 'static {
    /// The key that names it in a step.
    const NAME: &str;
    const SCOPE: Scope;
    const IMPACT: Impact = Impact::None;
    /// Whether it is a part of one procedure, and so is described on the page of those.
    const IS_INTERNAL: bool = false;
    /// What later steps see under `steps.ID`. The comment on each field is its description in the manual.
    type Outputs: Serialize + JsonSchema;

    async fn read(&self, cx: &Reader<'_>) -> Result<Output<Self::Outputs>>;
}

/// An action that changes something.
trait Action: DeserializeOwned + JsonSchema + 'static {
    /// The key that names it in a step.
    const NAME: &str;
    const SCOPE: Scope;
    const EFFECT: Effect;
    /// For the summary that opens a plan.
    const IMPACT: Impact = Impact::Unknown;
    /// Whether it is a part of one procedure, and so is described on the page of those.
    const IS_INTERNAL: bool = false;
    /// What later steps see under `steps.ID`. The comment on each field is its description in the manual.
    type Outputs: Serialize + JsonSchema;
    /// What `inspect` saw. It is journalled before `apply` starts, so later versions must be able to read it.
    type Memo: Serialize + DeserializeOwned + JsonSchema;

    /// For an action whose impact depends on its arguments.
    fn impact(&self) -> Impact {
        Self::IMPACT
    }

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Self::Memo, Self::Outputs>>;

    /// After a crash this is called again with the same memo, however far it had come.
    async fn apply(&self, cx: &Writer<'_>, memo: &Self::Memo) -> Result<Output<Self::Outputs>>;
}

/// An action that writes files on a node, and restarts what reads them. It says only what the files must be.
trait FileChange: DeserializeOwned + JsonSchema + 'static {
    /// The key that names it in a step.
    const NAME: &str;
    /// Whether it is a part of one procedure, and so is described on the page of those.
    const IS_INTERNAL: bool = false;

    /// For a plan that cannot look at the files yet.
    fn usual_impact(&self) -> Impact;

    /// What is still to be done. It is called again just before the change, since the result may hold keys.
    async fn plan(&self, cx: &Reader<'_>) -> Result<HostChange>;
}

impl<T: FileChange> Action for T {
    const NAME: &str = <T as FileChange>::NAME;
    const SCOPE: Scope = Scope::Node;
    const EFFECT: Effect = Effect::Reversible;
    const IS_INTERNAL: bool = <T as FileChange>::IS_INTERNAL;
    type Outputs = ();
    type Memo = Touched;

    fn impact(&self) -> Impact {
        self.usual_impact()
    }

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Touched>> {
        host_change::inspect(cx, &self.plan(cx).await?).await
    }

    async fn apply(&self, cx: &Writer<'_>, touched: &Touched) -> Result<Output> {
        touched.make(cx, self.plan(cx)).await
    }
}

impl<T: FileChange> Reversible for T {
    async fn undo(&self, cx: &Writer<'_>, touched: &Touched) -> Result<Output> {
        touched.take_back(cx).await
    }

    async fn verify_undo(&self, cx: &Writer<'_>, touched: &Touched, _: bool) -> Result<Output> {
        touched.verify_undo(cx).await
    }
}

trait Reversible: Action {
    /// Copes with a change that is whole, half-made, not begun or already undone.
    async fn undo(&self, cx: &Writer<'_>, memo: &Self::Memo) -> Result<Output>;

    /// Called after the last undo of the rollback, if `undo` gave an output that is `awaiting_check`.
    /// `host_changed_since` says that an earlier change to the same host was undone in between.
    async fn verify_undo(&self, _cx: &Writer<'_>, _memo: &Self::Memo, _host_changed_since: bool) -> Result<Output> {
        Ok(Output::new(""))
    }
}
