//! `kubeadm.preflight`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Action, Reversible, Scope};
use crate::model::fault::Result;
use crate::model::impact::Impact;
use crate::model::name::HostName;
use crate::model::work::{Change, Effect};
use crate::operations::bootstrap_token;
use crate::operations::context::{Reader, Writer};
use crate::operations::join::ignored_checks;
use crate::operations::join::joining_node::{Extra, JoiningNode};
use crate::operations::join::preparation::NodeRole;
use crate::operations::live_output;
use crate::operations::output::{Finding, Output};
use crate::shell::one_liner;

/// Dry-runs a control-plane join: runs kubeadm's discovery and preflight checks, and pulls the images. Its token is
/// revoked afterwards.
#[derive(Deserialize, JsonSchema)]
pub struct Preflight {
    /// The hosts being removed; copied from only as a last resort.
    #[serde(default)]
    replacing: Vec<HostName>,
    /// kubeadm preflight checks to ignore, comma-separated.
    ignore_checks: Option<String>,
}

impl Action for Preflight {
    const NAME: &str = "kubeadm.preflight";
    const SCOPE: Scope = Scope::Node;
    const EFFECT: Effect = Effect::Reversible;
    const IMPACT: Impact = Impact::None;
    type Outputs = ();
    type Memo = String;

    async fn inspect(&self, _: &Reader<'_>) -> Result<Finding<String>> {
        Ok(Finding::Needed(
            Change::new("run kubeadm's preflight with a one-off token, and pull the images"),
            bootstrap_token::new_id(),
        ))
    }

    async fn apply(&self, cx: &Writer<'_>, token_id: &String) -> Result<Output> {
        let host = &cx.host()?.name;
        let joining = JoiningNode::look(cx, host, &self.replacing).await?;
        let named = self.ignore_checks.as_deref();
        let ignored =
            ignored_checks::for_join(cx, host, &joining, NodeRole::ControlPlane, &self.replacing, named).await?;
        // With any certificate key, kubeadm does not look for the CA's files, which only the join itself brings.
        let config = joining.configure(cx, token_id, Extra::CertificateKey(&"0".repeat(64)), &ignored).await?;
        let script =
            one_liner!("with_join_config kubeadm join phase preflight", DISCOVERY_FILE = config.discovery_path);
        let checked = live_output::change(cx, "kubeadm's preflight", config.give_to(script)).await;
        bootstrap_token::revoke_after(cx, token_id, checked)
            .await
            .map(|_| Output::new("kubeadm's preflight checks passed, and the images are on the host"))
    }
}

impl Reversible for Preflight {
    async fn undo(&self, cx: &Writer<'_>, token_id: &String) -> Result<Output> {
        bootstrap_token::revoke(cx, token_id).await
    }
}
