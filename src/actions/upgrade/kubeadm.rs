//! `upgrade.kubeadm`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::{Action, Scope};
use crate::formats::version::Version;
use crate::model::fault::Result;
use crate::model::impact::Impact;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer};
use crate::operations::output::{Finding, Output};
use crate::shell::script;

/// Runs the staged kubeadm: `upgrade apply` on the first control-plane node, `upgrade node` on all other nodes. This
/// replaces the control plane's static pods and renews its certificates.
#[derive(Deserialize, JsonSchema)]
pub struct Kubeadm {
    /// The version.
    version: String,
    /// Whether this is the first control-plane node.
    #[serde(default)]
    first: bool,
    /// A kubeadm patch directory on the node.
    patches: Option<String>,
    /// kubeadm preflight checks to ignore, comma-separated.
    ignore_checks: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// kubeadm's output.
    stdout: String,
}

impl Action for Kubeadm {
    const NAME: &str = "upgrade.kubeadm";
    const SCOPE: Scope = Scope::Node;
    const EFFECT: Effect = Effect::Irreversible;
    const IMPACT: Impact = Impact::RestartsControlPlane;
    const IS_INTERNAL: bool = true;
    type Outputs = Outputs;
    /// What follows `kubeadm upgrade`, and the checks to pass over. The API may be down when a resume needs them.
    type Memo = (String, String);

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Self::Memo, Outputs>> {
        let release = Version::parse(&self.version)?;
        let verb = if self.first { format!("apply {release} --yes") } else { "node".to_owned() };
        let patches =
            self.patches.as_ref().map(|directory| format!(", with the patches in {directory}")).unwrap_or_default();
        let ignored = super::ignored_checks(cx, release, self.ignore_checks.as_deref()).await?;
        let mut change = Change::new(format!("kubeadm upgrade {verb}{patches}"));
        if self.first && !ignored.is_empty() {
            change.notes.push(format!("ignoring kubeadm's preflight checks {ignored}"));
        }
        Ok(Finding::Needed(change, (verb, ignored)))
    }

    async fn apply(&self, cx: &Writer<'_>, (verb, ignored): &Self::Memo) -> Result<Output<Outputs>> {
        let release = Version::parse(&self.version)?;
        let flag = if release.without_patch() < Version::minor(1, 22) { "--experimental-patches" } else { "--patches" };
        let patches = self.patches.as_ref().map(|directory| format!("{flag}={directory}"));
        cx.say(&format!("kubeadm upgrade {verb} is running"));
        let facts = cx.cluster.facts(&cx.host()?.name).await?;
        let script = script!(
            "scripts/kubeadm.sh" for facts,
            VERSION = release.to_string(),
            VERB = verb,
            PATCHES_FLAG = patches,
            IGNORED_CHECKS = ignored,
            PORT = facts.api.as_ref().map(|api| api.address.port)
        );
        let log = super::change(cx, "kubeadm upgrade", script).await?;
        Ok(Output::new(format!("kubeadm upgraded the node to {release}")).with(Outputs { stdout: log }))
    }
}
