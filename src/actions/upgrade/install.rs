//! `upgrade.install`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Action, Scope};
use crate::formats::version::Version;
use crate::model::fault::Result;
use crate::model::impact::Impact;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer};
use crate::operations::output::{Finding, Output};
use crate::shell::script;

/// Installs the staged kubeadm, kubelet and kubectl on a node, and restarts kubelet. Held or locked packages stay so.
#[derive(Deserialize, JsonSchema)]
pub struct Install {
    /// The version.
    version: String,
    /// Whether they came from a directory, not packages.
    #[serde(default)]
    from_folder: bool,
}

impl Action for Install {
    const NAME: &str = "upgrade.install";
    const SCOPE: Scope = Scope::Node;
    const EFFECT: Effect = Effect::Irreversible;
    /// A new kubelet may restart the static pods.
    const IMPACT: Impact = Impact::RestartsControlPlane;
    const IS_INTERNAL: bool = true;
    type Outputs = ();
    type Memo = ();

    async fn inspect(&self, _: &Reader<'_>) -> Result<Finding<()>> {
        Ok(Finding::Needed(Change::new(format!("install {}, and restart kubelet", Version::parse(&self.version)?)), ()))
    }

    async fn apply(&self, cx: &Writer<'_>, (): &()) -> Result<Output> {
        let release = Version::parse(&self.version)?;
        let script = script!("scripts/install.sh", VERSION = release.to_string(), FROM_DIRECTORY = self.from_folder);
        super::change(cx, "installing", script).await?;
        Ok(Output::new(format!("installed {release}")))
    }
}
