//! Moves the controller-manager between its static pod and its host.

pub mod in_pod;
pub mod leads;
pub mod on_host;

use crate::decide::controller_manager::{POD, PROGRAM, UNIT};
use crate::model::fault::Result;
use crate::operations::context::Writer;
use crate::operations::output::Output;
use crate::shell::one_liner;

/// The way back to the static pod, for both actions.
async fn move_to_pod(cx: &Writer<'_>, port: u16) -> Result<Output> {
    let facts = cx.facts().await?;
    let script = one_liner!("move_manager_to_pod" for facts, POD = POD, UNIT = UNIT, BINARY = PROGRAM, PORT = port);
    cx.change("moving the controller-manager to its pod", script).await?;
    Ok(Output::new("the controller-manager runs as a static pod"))
}
