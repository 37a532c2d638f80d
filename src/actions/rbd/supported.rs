//! `rbd.supported`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Query, Scope};
use crate::cluster::collect::controller_manager;
use crate::decide::rbd::{REMOVED_IN, USE_CSI};
use crate::model::fault::{Fault, Result};
use crate::model::text;
use crate::operations::context::Reader;
use crate::operations::output::Output;

const GATES: [&str; 2] = ["CSIMigrationRBD", "InTreePluginRBDUnregister"];

/// Requires a version that still has the rbd provisioner, and that no feature gate disables it.
#[derive(Deserialize, JsonSchema)]
pub struct Supported {}

impl Query for Supported {
    const NAME: &str = "rbd.supported";
    const SCOPE: Scope = Scope::Cluster;
    const IS_INTERNAL: bool = true;
    type Outputs = ();

    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        let version = cx.cluster.version().await?;
        if version >= REMOVED_IN {
            let why = format!("Kubernetes {version} has no rbd provisioner: it was removed in {REMOVED_IN}");
            return Err(Fault::new(why).hint(USE_CSI));
        }
        for (host, instance) in controller_manager::read_all(cx.cluster).await {
            let gates = instance.flag("feature-gates").unwrap_or_default();
            let settings = gates.split(',').filter_map(|setting| setting.split_once('='));
            let mut set = settings.filter(|(_, value)| text::boolean(value) == Some(true)).map(|(gate, _)| gate.trim());
            if let Some(gate) = set.find(|gate| GATES.contains(gate)) {
                return Err(Fault::new(format!("{gate} disables the rbd provisioner on {host}")).hint(USE_CSI));
            }
        }
        Ok(Output::new(format!("Kubernetes {version} has the rbd provisioner")))
    }
}
