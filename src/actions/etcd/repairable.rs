//! `etcd.repairable`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::{Query, Scope};
use crate::cluster::collect::host_state::Purpose;
use crate::cluster::collect::{ports, survey};
use crate::decide::etcd::host_state::HostState;
use crate::decide::etcd::quorum::DataRole;
use crate::decide::etcd::repair;
use crate::formats::address::Address;
use crate::layout::facts::host::HostFacts;
use crate::layout::kubeadm::{API_SERVER, CONTROLLER_MANAGER, PODS};
use crate::layout::paths::{disabled_manifest_path, manifest_path};
use crate::model::fault::{Fault, Result};
use crate::model::impact::Impact;
use crate::model::name::HostName;
use crate::model::text;
use crate::operations::context::Reader;
use crate::operations::output::Output;

/// Requires that these hosts' members can be rebuilt from the others, which must be healthy and keep the quorum.
#[derive(Deserialize, JsonSchema)]
pub struct Repairable {
    /// The members' hosts.
    hosts: Vec<HostName>,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// Those of the hosts that etcd still lists as members.
    listed: Vec<HostName>,
    /// Those on which etcd is a static pod.
    pod_hosts: Vec<HostName>,
    /// Those on which it is a service.
    service_hosts: Vec<HostName>,
    /// Those that have an API server.
    api_hosts: Vec<HostName>,
    /// The pods to start again. A controller-manager that was stopped by itself stays so.
    pods: Vec<String>,
    /// How many voters there are afterwards.
    voters: usize,
}

impl Query for Repairable {
    const NAME: &str = "etcd.repairable";
    const SCOPE: Scope = Scope::Cluster;
    const IMPACT: Impact = Impact::ChoosesData;
    const IS_INTERNAL: bool = true;
    type Outputs = Outputs;

    async fn read(&self, cx: &Reader<'_>) -> Result<Output<Outputs>> {
        let survey = survey::read(cx.cluster, Purpose::Change).await?;
        let assessment = survey.assess(&[])?;
        let membership = repair::check(&survey, &assessment, &self.hosts)?;
        let others: Vec<_> = membership.members.iter().filter(|entry| !entry.is_among(&self.hosts)).collect();
        let urls = others.iter().filter_map(|entry| entry.member.peer_urls.first());
        for peer in urls.filter_map(|url| Address::parse(url).ok()) {
            for host in &self.hosts {
                if !ports::is_open(cx.cluster, host, &peer).await? {
                    return Err(Fault::new(format!("{host} cannot reach its etcd peer at {peer}"))
                        .hint("open that port between the members"));
                }
            }
        }

        let sources: Vec<&HostName> = others.iter().filter_map(|entry| entry.host.as_ref()).collect();
        let loss = match cx.cluster.inconsistency(assessment.intact().into_iter()).await {
            Some(_) => format!("what is only on {} is dropped", text::list(&self.hosts)),
            None => "no committed write is lost".to_owned(),
        };
        let mut lines = vec![format!("copy the data from {}; {loss}", text::list(&sources))];
        for host in &self.hosts {
            let state = assessment.roles.get(host).map_or("has no data".to_owned(), DataRole::describe);
            let works = survey.state(host).is_some_and(HostState::has_quorum);
            lines.push(format!(
                "  the etcd on {host} {}",
                if works { "works, and is rebuilt all the same" } else { &state }
            ));
        }
        let those = |test: fn(&HostFacts) -> bool| {
            let passes = |host: &&HostName| survey.state(host).is_some_and(|state| test(&state.facts));
            self.hosts.iter().filter(passes).cloned().collect()
        };
        let is_stopped_alone: Vec<HostName> = those(|facts| {
            facts.leftovers.contains(&disabled_manifest_path(CONTROLLER_MANAGER))
                && facts.leftovers.contains(&manifest_path(API_SERVER))
        });
        let pods = PODS.into_iter().filter(|pod| *pod != CONTROLLER_MANAGER || is_stopped_alone.is_empty());
        Ok(Output::new(lines.join("\n")).with(Outputs {
            listed: self.hosts.iter().filter(|host| membership.member_on(host).is_some()).cloned().collect(),
            pod_hosts: those(|facts| facts.service().is_none()),
            service_hosts: those(|facts| facts.service().is_some()),
            api_hosts: those(|facts| facts.api.is_some()),
            pods: pods.map(str::to_owned).collect(),
            voters: others.len() + self.hosts.len(),
        }))
    }
}
