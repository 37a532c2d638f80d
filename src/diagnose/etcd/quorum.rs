//! Why etcd has no quorum.

use crate::decide::etcd::host_state::{EtcdProcessState, HostState};
use crate::decide::etcd::quorum::{DataRole, Quorum, QuorumAssessment};
use crate::decide::etcd::split::{Remedy, Split};
use crate::decide::etcd::survey::{ProbeResult, Survey};
use crate::diagnose::{Condition, Finding, Next};
use crate::layout::kubespray::ETCD_UNIT;
use crate::model::name::HostName;
use crate::model::text;
use crate::model::work::quorum;

const RESTORE: &str = "restore-etcd-quorum";

pub fn check(survey: &Survey, assessment: &QuorumAssessment) -> Vec<Finding> {
    if let Some(finding) = control_plane_lost(survey) {
        return vec![finding];
    }
    let intact: Vec<&HostName> = assessment.intact().into_iter().map(|(host, _)| host).collect();
    let names = text::list(&intact);
    let voters = assessment.voters();
    let needed = quorum(voters);
    let verb = if needed == 1 { "is" } else { "are" };
    let counts = format!("{} of {}, and {needed} {verb} needed", intact.len(), text::count(voters, "voter"));
    let (condition, evidence, mut next) = match &assessment.quorum {
        Quorum::Held => return Vec::new(),
        Quorum::Unknown(fault) => {
            return fault.clone().into_list().iter().map(|it| Finding::of_fault(Condition::CannotSee, it)).collect();
        }
        Quorum::Election => (
            Condition::Election,
            format!(
                "A majority of members are running but have no leader yet. If this lasts a minute, check port 2380 \
                 between {names}."
            ),
            Next::Status,
        ),
        Quorum::Startable => {
            let is_stopped = |host: &&HostName| {
                survey.state(host).is_some_and(|state| state.etcd_process == EtcdProcessState::Stopped)
            };
            let stopped = text::list(&intact.iter().copied().filter(is_stopped).collect::<Vec<_>>());
            let evidence = format!(
                "etcd is not running on {stopped}. There are data files on {counts}, so starting etcd loses nothing.\n\
                 If a member will not start, read its log (`journalctl -u {ETCD_UNIT}`, or under /var/log/pods), and \
                 exclude it with -e damaged=HOST."
            );
            (Condition::StoppedIntact, evidence, Next::Apply(RESTORE, Vec::new()))
        }
        Quorum::Lost => {
            let is_member = |host: &HostName| {
                assessment.membership.is_none()
                    || survey.has_external_etcd()
                    || assessment.members().any(|entry| entry.is_at(Some(host)))
            };
            let absent = survey.hosts.iter().filter(|(_, probe)| probe.is_control && probe.is_unreachable());
            let absent: Vec<&HostName> = absent.map(|(host, _)| host).filter(|host| is_member(host)).collect();
            let mut evidence = if intact.is_empty() {
                "No reachable host has the cluster's data.".to_owned()
            } else {
                format!("The data is on {names}: {counts}.")
            };
            evidence += " Most running pods keep running.";
            for (host, role) in assessment.roles.iter().filter(|(_, role)| matches!(role, DataRole::Unreadable(_))) {
                evidence += &format!("\nThe etcd on {host} {}.", role.describe());
            }
            for entry in assessment.members().filter(|entry| entry.member.name.is_empty() && !entry.member.learner) {
                evidence += &format!("\n{} counts as a voter, but has never started and has no data.", entry.label());
            }
            let mut params = Vec::from_iter(intact.is_empty().then(|| "snapshot=FILE".to_owned()));
            if !absent.is_empty() {
                evidence += &format!(
                    "\nBringing {} back loses nothing. If that cannot be done, make sure that each stays off.",
                    text::join(&absent, " or ")
                );
                params.push(format!("fenced={}", text::join(&absent, ",")));
            }
            (Condition::QuorumLost, evidence, Next::Apply(RESTORE, params))
        }
    };
    // Where another side has quorum, a restore would refuse, and the split brain's own command is the way on.
    if Split::find(survey, assessment).is_some_and(|split| *split.remedy() != Remedy::RegainQuorum) {
        return Vec::new();
    }
    let rivals: Vec<&HostName> =
        assessment.roles.iter().filter(|(_, role)| **role == DataRole::Rival).map(|(host, _)| host).collect();
    if let Next::Apply(_, params) = &mut next
        && !rivals.is_empty()
    {
        params.push(format!("damaged={}", text::join(&rivals, ",")));
    }
    vec![Finding::new(condition, evidence, next)]
}

/// No host has a control plane left to restore into, while nodes of the cluster are reachable.
fn control_plane_lost(survey: &Survey) -> Option<Finding> {
    survey.states().find(|(_, state)| state.facts.has_joined())?;
    let has_control_plane = |(_, state): (_, &HostState)| {
        state.facts.is_control_plane() || state.facts.etcd.is_some() || state.store.is_some()
    };
    let control = || survey.hosts.iter().filter(|(_, probe)| probe.is_control);
    let is_gone = |probe: &ProbeResult| match &probe.state {
        Ok(state) => state.facts.is_blank(),
        Err(_) => probe.is_unreachable() && probe.reached_by.as_ref().is_ok_and(Vec::is_empty),
    };
    if survey.states().any(has_control_plane)
        || control().next().is_none()
        || !control().all(|(_, probe)| is_gone(probe))
    {
        return None;
    }
    let those = |is_reachable: bool| -> Vec<&HostName> {
        control().filter(|(_, probe)| probe.state.is_ok() == is_reachable).map(|(host, _)| host).collect()
    };
    let (blank, absent) = (those(true), those(false));
    let mut evidence =
        "No reachable host has a control plane or etcd's data. Most running pods keep running.".to_owned();
    let new = if blank.is_empty() { "HOSTS".to_owned() } else { text::join(&blank, ",") };
    let mut params = vec!["snapshot=BACKUP".to_owned(), format!("new={new}")];
    if !absent.is_empty() {
        evidence += &format!(
            "\nThe other nodes cannot reach {} either. Bringing one back loses less than a backup does. If that cannot \
             be done, make sure that each stays off.",
            text::list(&absent)
        );
        params.push(format!("fenced={}", text::join(&absent, ",")));
    }
    evidence += "\nName every blank host that is to be a control-plane node in `new`. An encrypted backup also needs `identity`.";
    Some(Finding::new(Condition::QuorumLost, evidence, Next::Apply("rebuild-control-plane", params)))
}
