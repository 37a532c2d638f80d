//! `rke2.joined`

use schemars::JsonSchema;
use serde::Deserialize;

use super::{as_follow_up, for_a_person, machine, told};
use crate::actions::{Query, Scope};
use crate::cluster::collect::rke2;
use crate::decide::rke2::causes::Remedy;
use crate::decide::rke2::machine::UnitState;
use crate::layout::rke2::SERVER;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::operations::context::Reader;
use crate::operations::output::Output;

/// Requires that a machine is a Ready Node, with nothing left that is safe to fix. With a `timeout` it waits, and says
/// what for.
#[derive(Deserialize, JsonSchema)]
pub struct Joined {
    /// The machine.
    host: HostName,
}

impl Joined {
    async fn look(&self, cx: &Reader<'_>) -> Result<Output> {
        let rke2 = rke2::read(cx.cluster).await;
        let machine = machine(&rke2, &self.host)?;
        let results = rke2.check(Some(&self.host));
        if let Some(cause) = results.causes.iter().find(|cause| !matches!(cause.remedy, Remedy::Person(_))) {
            return Err(Fault::new(told(cause)).hint(match cause.remedy {
                // It may show only now that the agent runs, which a rollback would stop again.
                Remedy::ForgetPassword { .. } => "apply this again, with --take-over and this run's id",
                _ => "read that unit's journal, then roll back and apply again",
            }));
        }
        // A Node stays Ready for a while after its server has stopped.
        let is_server_down = machine.units.iter().any(|unit| unit.name == SERVER && unit.state != UnitState::Running);
        if is_server_down || !rke2.has_joined(machine) {
            let why = rke2.nodes.clone().err().map(|fault| format!(": {}", fault.message)).unwrap_or_default();
            let waiting = Fault::new(format!("{} is not seen as a Ready Node{why}", self.host))
                .hint("run `runbook diagnose` to check again");
            Fault::all(for_a_person(&results).chain([waiting]))?;
        }
        Ok(Output::new(format!("{} is the Ready Node {}", self.host, machine.node_name))
            .leaving(for_a_person(&results).map(as_follow_up)))
    }
}

impl Query for Joined {
    const NAME: &str = "rke2.joined";
    const SCOPE: Scope = Scope::Cluster;
    const IS_INTERNAL: bool = true;
    type Outputs = ();

    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        cx.wait(0, async || self.look(cx).await).await
    }
}
