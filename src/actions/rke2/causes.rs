//! `rke2.causes`

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{for_a_person, machine, told};
use crate::actions::{Query, Scope};
use crate::cluster::collect::rke2;
use crate::decide::rke2::causes::Remedy;
use crate::layout::rke2::AGENT_LOGS;
use crate::model::fault::{Fault, Result};
use crate::model::name::{HostName, NodeName};
use crate::operations::context::Reader;
use crate::operations::output::Output;

/// Checks the known reasons why a machine does not join, and fails unless one is safe to fix.
#[derive(Deserialize, JsonSchema)]
pub struct Causes {
    /// The machine.
    host: HostName,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// The units to start, by host.
    stopped: BTreeMap<HostName, Vec<String>>,
    /// The Nodes whose password is stale, by host.
    stale_passwords: BTreeMap<HostName, NodeName>,
}

impl Query for Causes {
    const NAME: &str = "rke2.causes";
    const SCOPE: Scope = Scope::Cluster;
    const IS_INTERNAL: bool = true;
    type Outputs = Outputs;

    async fn read(&self, cx: &Reader<'_>) -> Result<Output<Outputs>> {
        let rke2 = rke2::read(cx.cluster).await;
        let results = machine(&rke2, &self.host).map(|_| rke2.check(Some(&self.host)))?;
        let mut stopped = BTreeMap::<HostName, Vec<String>>::new();
        let mut passwords = BTreeMap::new();
        for (host, remedy) in results.causes.iter().filter_map(|cause| Some((cause.host.as_ref()?, &cause.remedy))) {
            match remedy {
                Remedy::Start { unit } => stopped.entry(host.clone()).or_default().push(unit.to_string()),
                Remedy::ForgetPassword { node } => drop(passwords.insert(host.clone(), node.clone())),
                Remedy::Person(_) => {}
            }
        }
        let blind = results.unchecked.iter().map(|(check, why)| format!("not checked: {check}: {why}"));
        let unseen = rke2.unseen.values().map(|fault| format!("not checked: {}", fault.message));
        let rest: Vec<String> =
            [format!("ruled out: {}", results.ruled_out.join("; "))].into_iter().chain(blind).chain(unseen).collect();
        if stopped.is_empty() && passwords.is_empty() {
            let verdict = if results.causes.is_empty() {
                "no known cause was found"
            } else {
                "runbook cannot safely fix any of these causes"
            };
            let hint = format!(
                "fix any problems listed above; otherwise read the \
                 machine's page in Rancher, and {AGENT_LOGS} on {}",
                self.host
            );
            Fault::all(
                for_a_person(&results).chain([Fault::new(format!("{verdict}\n{}", rest.join("\n"))).hint(hint)]),
            )?;
        }
        let lines: Vec<String> = results.causes.iter().map(told).chain(rest).collect();
        Ok(Output::new(lines.join("\n")).with(Outputs { stopped, stale_passwords: passwords }))
    }
}
