//! `control_plane.restart`

use schemars::JsonSchema;
use serde::Deserialize;

use super::PODS;
use crate::actions::Action;
use crate::actions::context::{Reader, Writer};
use crate::model::fault::Result;
use crate::model::work::{Change, Finding, Output};

/// The clients end first, so that none is left waiting on an etcd that is gone.
const RESTART: &str = r#"set --
for pod in $pods; do [ ! -e "$live_dir/$pod.yaml" ] || set -- "$pod" "$@"; done
for pod; do end_pod "$pod" 30; done
start_pods "$@"
for pod; do until [ -n "$(pod_processes "$pod")" ]; do sleep 0.2; done; done"#;

/// Ends the processes of a control plane's static pods, and waits for new ones, also where they were crashing.
/// An etcd service is left alone.
#[derive(Deserialize, JsonSchema)]
pub struct Restart {}

impl Action for Restart {
    type Memo = ();

    async fn inspect(&self, _: &Reader<'_>) -> Result<Finding<()>> {
        Ok(Finding::Needed(Change::new("restart the control plane's static pods"), ()))
    }

    async fn apply(&self, cx: &Writer<'_>, (): &()) -> Result<Output> {
        super::change(cx, "restarting the pods", super::script(cx, RESTART, &[("pods", &PODS.join(" "))])).await?;
        Ok(Output::new("all run in new containers"))
    }
}
