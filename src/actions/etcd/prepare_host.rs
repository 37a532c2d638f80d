//! `etcd.prepare_host`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Action, Reversible, Scope};
use crate::model::fault::Result;
use crate::model::impact::Impact;
use crate::model::name::HostName;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer};
use crate::operations::join::etcd_host::NewEtcdHost;
use crate::operations::join::joining_node::require_blank;
use crate::operations::join::staging_dir::StagingDir;
use crate::operations::output::{Finding, Output};
use crate::shell::one_liner;

/// Gives a blank host the standalone kubelet of an external etcd's hosts, starts it, and pulls etcd's image.
/// `etcd.join_host` does this too, but later, when a failure costs more.
#[derive(Deserialize, JsonSchema)]
pub struct PrepareHost {
    /// The hosts being removed; copied from only as a last resort.
    #[serde(default)]
    replacing: Vec<HostName>,
}

impl Action for PrepareHost {
    const NAME: &str = "etcd.prepare_host";
    const SCOPE: Scope = Scope::Node;
    const EFFECT: Effect = Effect::Reversible;
    const IMPACT: Impact = Impact::None;
    type Outputs = ();
    type Memo = ();

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<()>> {
        let host = &cx.host()?.name;
        let new = NewEtcdHost::look(cx, host, &self.replacing).await?;
        require_blank(host, &new.joining.preflight.leftovers)?;
        let preparation = &new.preparation;
        let summary = format!("set it up like {}, and pull etcd's image{}", preparation.peer, preparation.lines());
        Ok(Finding::Needed(Change::new(summary), ()))
    }

    async fn apply(&self, cx: &Writer<'_>, (): &()) -> Result<Output> {
        let new = NewEtcdHost::look(cx, &cx.host()?.name, &self.replacing).await?;
        cx.change("setting the host up", new.set_up(cx).await?).await?;
        StagingDir::clear(cx).await?;
        Ok(Output::new(format!("its kubelet runs like that of {}, and it has etcd's image", new.preparation.peer)))
    }
}

impl Reversible for PrepareHost {
    async fn undo(&self, cx: &Writer<'_>, (): &()) -> Result<Output> {
        StagingDir::clear(cx).await?;
        cx.change("restoring the host's settings", one_liner!("undo_preparation")).await?;
        Ok(Output::new("restored the host's settings"))
    }
}
