//! Moves the controller-manager between its static pod and its host.

pub mod in_pod;
pub mod leads;
pub mod on_host;

use crate::decide::controller_manager::{POD, PROGRAM, UNIT};
use crate::layout::paths;
use crate::operations::context::Reader;
use crate::transport::host::Command;

/// `function` is `to_host` or `to_pod`.
fn moving(cx: &Reader<'_>, function: &str, port: u16) -> Command {
    let variables = [("pod", POD), ("unit", UNIT), ("program", PROGRAM), ("port", &port.to_string())];
    cx.script(&[paths::FUNCTIONS, include_str!("move.sh"), function].concat(), &variables)
}
