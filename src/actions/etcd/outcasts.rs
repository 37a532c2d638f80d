//! `etcd.outcasts`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::{Query, Scope};
use crate::cluster::collect::host_state::Purpose;
use crate::cluster::collect::survey;
use crate::decide::etcd::host_state::HostState;
use crate::decide::etcd::quorum::{DataRole, Quorum, QuorumAssessment};
use crate::decide::etcd::survey::Survey;
use crate::decide::node::identity::MatchesHost;
use crate::model::etcd::Id;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::model::shell::quote;
use crate::operations::context::{Reader, require};
use crate::operations::output::Output;
use crate::operations::reset::require_room;

/// Requires that the cluster has quorum without these hosts, and that their data is not the cluster's.
#[derive(Deserialize, JsonSchema)]
pub struct Outcasts {
    /// The hosts to quarantine.
    hosts: Vec<HostName>,
    /// A host of the cluster to keep, if two have Kubernetes data and no restore chose one.
    keep: Option<HostName>,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// The `outcasts` that are still in the member list.
    listed: Vec<HostName>,
    /// The hosts that are not blank.
    outcasts: Vec<HostName>,
    /// The ID of the etcd cluster to keep.
    cluster_id: Option<Id>,
}

fn has_missed_a_restore(survey: &Survey, assessment: &QuorumAssessment, state: &HostState) -> bool {
    let is_member = |address: &String| assessment.members().any(|entry| entry.member.addresses().contains(address));
    let mut servers = state.facts.api.iter().flat_map(|api| api.etcd_servers());
    survey.restore_markers().any(|marker| !state.facts.restore_markers.contains(marker))
        && servers.any(|server| !server.is_loopback() && !is_member(&server.host))
}

impl Outcasts {
    /// The hosts that are not on `keep`'s side.
    fn ruled_out(&self, survey: &Survey) -> Result<Vec<HostName>> {
        let Some(keep) = &self.keep else { return Ok(Vec::new()) };
        require(survey.state(keep).and_then(HostState::status).is_some(), || {
            format!("cannot read any etcd data on {keep}")
        })
        .map_err(|fault| fault.hint("name a healthy member in -e keep="))?;
        let dissenting = survey.dissenting_from(keep);
        // The later steps would have no way to tell a side that goes on running from the one that stays.
        let assessment = survey.assess(&dissenting)?;
        let goes_on = |host: &&HostName| {
            !self.hosts.contains(host)
                && assessment.roles.get(*host) == Some(&DataRole::Distrusted)
                && survey.state(host).is_some_and(HostState::has_quorum)
        };
        let unnamed: Vec<HostName> = dissenting.iter().filter(goes_on).cloned().collect();
        require(unnamed.is_empty(), || {
            format!("{} would keep accepting writes separately from {keep}", unnamed.join(", "))
        })
        .map_err(|fault| fault.hint(format!("use -e host={}", [&self.hosts[..], &unnamed].concat().join(","))))?;
        Ok(dissenting)
    }
}

impl Query for Outcasts {
    const NAME: &str = "etcd.outcasts";
    const SCOPE: Scope = Scope::Cluster;
    const IS_INTERNAL: bool = true;
    type Outputs = Outputs;

    async fn read(&self, cx: &Reader<'_>) -> Result<Output<Outputs>> {
        cx.cluster.include(self.hosts.clone());
        let survey = survey::read(cx.cluster, Purpose::Change).await?;
        let assessment = survey.assess(&self.ruled_out(&survey)?)?;
        let has_rival = assessment.roles.values().any(|role| *role == DataRole::Rival);
        require(!has_rival, || {
            "two etcd clusters contain Kubernetes data, and no restore has chosen between them".to_owned()
        })
        .map_err(|fault| fault.hint("compare them with `runbook status`; name a host of the right one in -e keep="))?;
        require(assessment.quorum == Quorum::Held, || "the cluster to keep has no quorum".to_owned())
            .map_err(|fault| fault.hint("restore quorum first; `runbook status` says how"))?;

        let mut outcasts = Vec::new();
        let mut lines = Vec::new();
        let mut faults = Vec::new();
        for (host, probe) in survey.hosts.iter().filter(|(host, _)| self.hosts.contains(host)) {
            match (&probe.state, assessment.roles.get(host)) {
                (Err(fault), _) => faults.push(fault.clone()),
                (Ok(state), _) if state.facts.is_blank() => lines.push(format!("{host} is blank")),
                (_, Some(DataRole::Member)) => faults.push(
                    Fault::new(format!("{host} is a member of the working cluster"))
                        .hint("use replace-master to remove a working member"),
                ),
                (Ok(state), None)
                    if state.facts.etcd.is_none() && has_missed_a_restore(&survey, &assessment, state) =>
                {
                    lines.push(format!("the API server on {host} still uses members from before the restore"));
                    outcasts.push(host);
                }
                (Ok(state), None) if state.facts.etcd.is_none() => {
                    faults.push(Fault::new(format!("{host} has no etcd")).hint("name a former control-plane node"));
                }
                (Ok(state), role) => {
                    faults.extend(require_room(cx, host, &state.facts).await.err());
                    let description = match role {
                        Some(DataRole::Distrusted) => "is excluded by `keep`".to_owned(),
                        Some(role) => role.describe(),
                        None => "has no data".to_owned(),
                    };
                    lines.push(format!("the etcd on {host} {description}"));
                    outcasts.push(host);
                }
            }
        }
        Fault::all(faults)?;
        let staying: Vec<&HostName> = assessment.intact().into_iter().map(|(host, _)| host).collect();
        lines.push(format!("the cluster on {} has quorum, and is kept", crate::model::text::list(&staying)));
        let listed = outcasts.iter().filter(|host| assessment.members().any(|entry| entry.is_at(Some(host))));
        let mut follow_ups = Vec::new();
        if assessment.members().any(|entry| entry.is_misplaced) {
            follow_ups.push(
                "Fix the peer URL of the remaining member. This prints the command for it:\n  runbook status"
                    .to_owned(),
            );
        }
        follow_ups.extend(outcasts.iter().map(|host| {
            format!(
                "Add {host} to the cluster again:\n  runbook apply add-control-plane -i INVENTORY -e new={}",
                quote(host)
            )
        }));
        Ok(Output::new(lines.join("\n"))
            .with(Outputs {
                listed: listed.map(|host| (*host).clone()).collect(),
                outcasts: outcasts.iter().map(|host| (*host).clone()).collect(),
                cluster_id: assessment.membership.as_ref().map(|membership| membership.cluster),
            })
            .leaving(follow_ups))
    }
}
