//! `kubeadm.dependents`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Query, Scope};
use crate::cluster::collect::dependents;
use crate::decide::endpoint::dependents::Dependent;
use crate::decide::endpoint::mention::Move;
use crate::formats::address::Address;
use crate::layout::kubeadm::config_maps::configured_endpoint;
use crate::model::fault::{Fault, FaultKind, Result};
use crate::model::name::HostName;
use crate::model::text;
use crate::operations::context::Reader;
use crate::operations::output::Output;

const ACCEPT: &str = "-e accept_stale_references=true";

/// Requires that no DaemonSet, Deployment, StatefulSet or ConfigMap refers to an API server being removed, except the
/// three ConfigMaps that `kubeadm.repoint_cluster` rewrites. It prints a command to fix each one.
#[derive(Deserialize, JsonSchema)]
pub struct Dependents {
    /// The endpoint to use.
    to: String,
    /// The hosts, or `host:port` pairs, that stop serving the API.
    from: Vec<String>,
    /// Hosts that rejoin in this run, so their addresses stay valid.
    #[serde(default)]
    returning: Vec<HostName>,
    /// The host of `to`, if it has yet to join.
    awaits: Option<HostName>,
    /// List them as manual follow-ups instead of failing.
    #[serde(default)]
    accept: bool,
}

impl Query for Dependents {
    const NAME: &str = "kubeadm.dependents";
    const SCOPE: Scope = Scope::Cluster;
    type Outputs = ();

    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        let change = self.change(cx).await?;
        if change.from.is_empty() {
            return Ok(Output::new("no address stops serving the API"));
        }
        let found = match dependents::read(cx.cluster, &change).await {
            Ok(found) => found,
            Err(fault) if fault.kind == FaultKind::LinkLost => return Err(fault),
            Err(fault) if self.accept => {
                let follow_up = format!(
                    "Find the workloads and ConfigMaps that still use the old endpoint, and point them at {}. The \
                     search for them failed: {}",
                    change.to, fault.message
                );
                return Ok(Output::new("the workloads and ConfigMaps could not be searched").leaving([follow_up]));
            }
            Err(fault) => {
                let hint = format!("try again; or search them by hand, and add {ACCEPT}");
                return Err(fault.within("searching the workloads and ConfigMaps for the old endpoint").hint(hint));
            }
        };
        if found.is_empty() {
            return Ok(Output::new("no workload or other ConfigMap refers to the old endpoint"));
        }
        if !self.accept {
            Fault::all(self.refusals(&found))?;
        }
        let follow_ups = found
            .iter()
            .map(|it| format!("Fix this reference to the old endpoint: {}. Run:\n  {}", it.evidence, it.command));
        Ok(Output::new(format!("the old endpoint is still used in {}", text::count(found.len(), "object")))
            .leaving(follow_ups))
    }
}

impl Dependents {
    async fn change(&self, cx: &Reader<'_>) -> Result<Move> {
        let (_, donor) = cx.cluster.donor(&[]).await?;
        let config = cx.cluster.configuration().await?;
        let current = configured_endpoint(&config);
        let to = Address::parse(&self.to)?;
        let returning = cx.cluster.identities(&self.returning.iter().cloned().collect()).await?;
        let mut from = Vec::new();
        for (text, mut address) in self.from.iter().filter_map(|text| Some((text, Address::parse(text).ok()?))) {
            // A bare host stands for its API server, whose port is that of its peers.
            if let Some(api) = donor.api.as_ref().filter(|_| address.host == *text) {
                address.port = api.address.port;
            }
            if address != to && !returning.iter().any(|host| host.owns(&address.host)) {
                from.push(address);
            }
        }
        Ok(Move { endpoint: current.filter(|current| from.contains(current)), from, to })
    }

    fn refusals(&self, found: &[Dependent]) -> Vec<Fault> {
        let refusal = |it: &Dependent| {
            let fault = Fault::new(it.evidence.clone());
            match self.awaits {
                Some(_) => fault,
                None => fault.hint(format!("run: {}", it.command)),
            }
        };
        let first = match &self.awaits {
            Some(host) => format!(
                "{} serves only once {host} has joined, so do this in two runs: add-control-plane -e new={host}, then \
                 remove-node, which prints the commands",
                self.to
            ),
            None => {
                "fix them with the commands above, and also in the chart or manifest that each comes from".to_owned()
            }
        };
        let verdict = Fault::new("the objects above would lose access to the API once the old node is gone")
            .hint(format!("{first}; if they do not need the API there, add {ACCEPT}"));
        found.iter().map(refusal).chain([verdict]).collect()
    }
}
