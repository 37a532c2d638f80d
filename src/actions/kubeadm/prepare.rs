//! `kubeadm.prepare`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Action, Reversible, Scope};
use crate::model::fault::Result;
use crate::model::impact::Impact;
use crate::model::name::HostName;
use crate::model::text;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer, require};
use crate::operations::join::joining_node::JoiningNode;
use crate::operations::join::preparation::{NodeRole, Preparation};
use crate::operations::join::staging_dir::StagingDir;
use crate::operations::output::{Finding, Output};
use crate::shell::one_liner;

/// Copies a control-plane node's kubelet unit and settings, CNI files, sysctls, kernel modules and certificate renewal
/// timer to a blank host. A join does this too, but later, when a failure costs more.
#[derive(Deserialize, JsonSchema)]
pub struct Prepare {
    /// The hosts being removed; copied from only as a last resort.
    #[serde(default)]
    replacing: Vec<HostName>,
}

impl Prepare {
    async fn look(&self, cx: &Reader<'_>) -> Result<Preparation> {
        let host = &cx.host()?.name;
        let joining = JoiningNode::look(cx, host, &self.replacing).await?;
        Preparation::look(cx, host, &joining, NodeRole::ControlPlane, &self.replacing).await
    }
}

impl Action for Prepare {
    const NAME: &str = "kubeadm.prepare";
    const SCOPE: Scope = Scope::Node;
    const EFFECT: Effect = Effect::Reversible;
    const IMPACT: Impact = Impact::None;
    type Outputs = ();
    type Memo = ();

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<()>> {
        let host = &cx.host()?.name;
        require(!cx.cluster.facts(host).await?.has_joined(), || format!("{host} is a node already"))
            .map_err(|fault| fault.hint("name a blank host"))?;
        let preparation = self.look(cx).await?;
        if preparation.plan.items.is_empty() {
            return Ok(Finding::settled(format!("it is set up like {}", preparation.peer)));
        }
        Ok(Finding::Needed(Change::new(format!("set it up like {}:{}", preparation.peer, preparation.lines())), ()))
    }

    async fn apply(&self, cx: &Writer<'_>, (): &()) -> Result<Output> {
        let script = self.look(cx).await?.send(cx).await?;
        cx.change("setting the host up", script).await?;
        StagingDir::clear(cx).await?;
        let left = self.look(cx).await?;
        let lines: Vec<String> = left.plan.items.iter().map(ToString::to_string).collect();
        require(lines.is_empty(), || format!("these changes have not taken effect: {}", text::list(&lines)))?;
        Ok(Output::new(format!("it is set up like {}", left.peer)))
    }
}

impl Reversible for Prepare {
    async fn undo(&self, cx: &Writer<'_>, (): &()) -> Result<Output> {
        StagingDir::clear(cx).await?;
        cx.change("restoring the host's settings", one_liner!("undo_preparation")).await?;
        Ok(Output::new("restored the host's settings"))
    }
}
