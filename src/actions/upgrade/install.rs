//! `upgrade.install`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::Action;
use crate::formats::version::Release;
use crate::model::fault::Result;
use crate::model::work::{Change, Finding, Output};
use crate::operations::context::{Reader, Writer};
use crate::shell::script;

/// Installs the staged kubeadm, kubelet and kubectl over a node's own, and restarts kubelet. A package that was held stays so.
#[derive(Deserialize, JsonSchema)]
pub struct Install {
    /// The release.
    version: String,
    /// Whether they came from a folder, and not from packages.
    #[serde(default)]
    from_folder: bool,
}

impl Action for Install {
    type Memo = ();

    async fn inspect(&self, _: &Reader<'_>) -> Result<Finding<()>> {
        Ok(Finding::Needed(Change::new(format!("install {}, and restart kubelet", Release::parse(&self.version)?)), ()))
    }

    async fn apply(&self, cx: &Writer<'_>, (): &()) -> Result<Output> {
        let release = Release::parse(&self.version)?;
        let script = script!("scripts/install.sh", VERSION = release.to_string(), FROM_DIRECTORY = self.from_folder);
        super::change(cx, "installing", script).await?;
        Ok(Output::new(format!("installed {release}")))
    }
}
