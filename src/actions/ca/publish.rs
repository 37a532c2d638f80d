//! `ca.publish`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Action, Reversible, Scope};
use crate::formats::certificate::{key_pins, union};
use crate::layout::kubeadm::certificates::Authority;
use crate::model::fault::Result;
use crate::model::impact::Impact;
use crate::model::name::HostName;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer};
use crate::operations::object_edit::Edit;
use crate::operations::output::{Finding, Output};

/// Adds the new CAs to the ConfigMaps cluster-info and extension-apiserver-authentication, which joining nodes and
/// aggregated API servers trust.
#[derive(Deserialize, JsonSchema)]
pub struct Publish {
    /// The node that has the new CAs.
    issuer: HostName,
}

impl Action for Publish {
    const NAME: &str = "ca.publish";
    const SCOPE: Scope = Scope::Cluster;
    const EFFECT: Effect = Effect::Reversible;
    const IMPACT: Impact = Impact::None;
    const IS_INTERNAL: bool = true;
    type Outputs = ();
    type Memo = Vec<Edit>;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Vec<Edit>>> {
        let new = super::new_files(cx, &self.issuer).await?.unwrap_or_default();
        let with_new = |authority: Authority, own: &str| {
            union(own, new.get(&format!("{}.crt", authority.file())).map_or("", String::as_str))
        };
        let change = Change::new("add the new CAs to cluster-info and extension-apiserver-authentication");
        Ok(Finding::Needed(change, super::edit_bundles(cx, with_new).await?))
    }

    async fn apply(&self, cx: &Writer<'_>, edits: &Vec<Edit>) -> Result<Output> {
        for edit in edits {
            edit.make(cx).await?;
        }
        Ok(Output::new("the ConfigMaps have both the old and the new CAs"))
    }
}

impl Reversible for Publish {
    async fn undo(&self, cx: &Writer<'_>, edits: &Vec<Edit>) -> Result<Output> {
        for edit in edits {
            edit.take_back(cx).await?;
        }
        let trusted = key_pins(&cx.cluster.facts(&self.issuer).await?.ca);
        super::await_root_cas(cx, "still has the new CA", |pins| pins.iter().all(|pin| trusted.contains(pin))).await?;
        Ok(Output::new("the ConfigMaps have only the old CAs"))
    }
}
