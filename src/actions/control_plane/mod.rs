//! Actions on a control plane as a whole, whether its etcd is a static pod or a service.

pub mod arrivals;
pub mod places;
pub mod restart;
pub mod server_lists;
pub mod start;
pub mod stop;

use crate::actions::context::{Reader, Writer};
use crate::cluster::likeness::PODS;
use crate::cluster::manifest;
use crate::model::fault::Result;
use crate::transport::host::Command;

/// A script that may call the functions for static pods, and `start_pods`.
pub fn script(cx: &Reader<'_>, script: &str, variables: &[(&str, &str)]) -> Command {
    cx.script(&[manifest::FUNCTIONS, include_str!("scripts/start.sh"), script].concat(), variables)
}

/// Runs a job that changes what the host's facts are read from.
pub async fn change(cx: &Writer<'_>, doing: &str, command: Command) -> Result<String> {
    let done = cx.change(doing, command).await;
    cx.cluster.forget(&cx.host()?.name).await;
    done
}
