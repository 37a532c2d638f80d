//! How a cluster gets its quorum back: by starting its members, or by a restore, and from what.

pub mod choice;
pub mod endpoint;
pub mod fenced;
#[cfg(test)]
pub mod tests;

use std::collections::BTreeSet;

use super::host_state::{EtcdProcessState, HostState};
use super::member_host::{self, LOG_BYTES};
use super::quorum::{DataRole, Quorum, QuorumAssessment};
use super::survey::Survey;
use crate::decide::ca;
use crate::decide::node::liveness;
use crate::formats::snapshot::Snapshot;
use crate::formats::version::Version;
use crate::layout::etcd::EtcdTopology;
use crate::layout::kubespray::DISABLED_ETCD_ENV_FILE;
use crate::layout::paths::DISABLED_MANIFESTS_DIR;
use crate::model::etcd::Id;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::model::text;

/// More writes than a cluster makes between any backup and its restore.
const REVISION_STEP: i64 = 1_000_000_000;

#[derive(Clone, Copy, Default)]
pub struct RestoreOptions<'a> {
    pub snapshot: Option<&'a Snapshot>,
    pub discard_live_data: bool,
    pub fenced: &'a [HostName],
    pub damaged: &'a [HostName],
    /// The unfinished restore that is to be made again.
    pub redo: Option<&'a str>,
}

#[derive(Debug)]
pub enum RecoveryPlan {
    /// These hosts have a majority's data between them.
    Start(Vec<HostName>),
    Restore(Restore),
}

#[derive(Debug)]
pub struct Restore {
    /// Where the restored cluster starts; without a snapshot, also the source of its data.
    pub seed: HostName,
    /// The other hosts that it grows over.
    pub others: Vec<HostName>,
    /// The hosts whose API servers come back, and the first of which starts before etcd has regrown.
    pub control_planes: Vec<HostName>,
    /// The members' hosts that take no part: declared off, or blank.
    pub left_out: Vec<HostName>,
    /// Whether there is live data to save first.
    pub has_quorum: bool,
    pub ca: String,
    pub old_members: BTreeSet<Id>,
    /// Above all that any client can have seen.
    pub revision: i64,
    /// What lifts the source to that revision; zero where etcd cannot.
    pub bump: i64,
}

/// A round number, so that a saved plan does not drift with every write.
pub fn bumped_revision(highest_seen: i64) -> i64 {
    (highest_seen / REVISION_STEP + 2).saturating_mul(REVISION_STEP)
}

/// Whether this release's restore tool has `--bump-revision`. One of unknown version is tried.
pub fn can_bump(version: &str) -> bool {
    let backported = Version::new(3, 4, 27)..Version::minor(3, 5);
    Version::find(version).is_none_or(|version| backported.contains(&version) || version >= Version::new(3, 5, 10))
}

pub fn decide(survey: &Survey, assessment: &QuorumAssessment, options: RestoreOptions<'_>) -> Result<RecoveryPlan> {
    let discards = options.snapshot.is_some() && options.discard_live_data;
    let discard = "to restore a snapshot anyway, pass -e snapshot=FILE -e discard_live_data=true";
    if options.discard_live_data && options.snapshot.is_none() {
        return Err(Fault::new("discard_live_data needs a snapshot to restore").hint("add -e snapshot=FILE"));
    }
    let is_redone = is_redone(survey, assessment, options)?;
    // Its own data is the source, so nothing of the side that stays is lost.
    let is_remade = options.snapshot.is_none() && assessment.has_lone_misplaced_voter();
    if !discards && !is_redone && !is_remade && has_quorum(survey, assessment) {
        return Err(Fault::new("etcd has quorum, so a restore could only lose data")
            .hint(format!("`runbook status` shows what is wrong; {discard}")));
    }
    Fault::all(assessment.roles.iter().filter(|(_, role)| **role == DataRole::Rival).map(|(host, role)| {
        Fault::new(format!("the etcd on {host} {}, so it is unclear which data is correct", role.describe()))
            .hint("compare the hosts with `runbook status`, and exclude one side with -e damaged=HOSTS")
    }))?;
    let intact: Vec<HostName> = assessment.intact().into_iter().map(|(host, _)| host.to_owned()).collect();
    match &assessment.quorum {
        Quorum::Unknown(fault) => Err(fault.clone()),
        _ if is_redone || is_remade => restore(survey, assessment, options).map(RecoveryPlan::Restore),
        Quorum::Election if !discards => Err(Fault::new(format!(
            "a majority of members are running ({}), but have no leader yet",
            text::list(&intact)
        ))
        .hint(
            "wait a minute; if there is still no leader, check port 2380 between the members, or exclude one with -e \
             damaged=HOST",
        )),
        Quorum::Startable if options.snapshot.is_none() => {
            let bare = intact.iter().filter(|host| survey.state(host).is_some_and(|state| state.facts.etcd.is_none()));
            Fault::all(bare.map(without_manifest)).map(|()| RecoveryPlan::Start(intact))
        }
        Quorum::Startable if !discards => {
            let hosts = text::list(&intact);
            Err(Fault::new(format!("etcd is only stopped on {hosts}, and starting it loses nothing"))
                .hint(format!("omit `snapshot` to start it; {discard}")))
        }
        _ => restore(survey, assessment, options).map(RecoveryPlan::Restore),
    }
}

/// Whether any side that may be the true one has it, even one that the operator has ruled out.
fn has_quorum(survey: &Survey, assessment: &QuorumAssessment) -> bool {
    assessment.roles.iter().any(|(host, role)| {
        matches!(role, DataRole::Member | DataRole::Rival | DataRole::Distrusted)
            && survey.state(host).is_some_and(HostState::has_quorum)
    })
}

/// The members and endpoints of an unfinished restore are half-way, so only a whole one ends it.
fn is_redone(survey: &Survey, assessment: &QuorumAssessment, options: RestoreOptions<'_>) -> Result<bool> {
    match (survey.unfinished_restore(assessment), options.redo) {
        (Some((_, run)), Some(named)) if run == named => Ok(true),
        (_, Some(named)) => {
            Err(Fault::new(format!("no host has a record of an unfinished restore {named}")).hint("omit `redo`"))
        }
        (Some((host, run)), None) if options.snapshot.is_none() && assessment.quorum != Quorum::Lost => {
            Err(Fault::new(format!("restore {run} is unfinished")).hint(format!(
                "run `runbook resume {run}`; if the run's directory is lost, add -e redo={run}; if you have finished \
                 the restore by hand, delete /var/lib/runbook/restores/unfinished on {host}"
            )))
        }
        _ => Ok(false),
    }
}

fn without_manifest(host: &HostName) -> Fault {
    Fault::new(format!("{host} has etcd data, but no etcd.yaml or etcd.env")).hint(format!(
        "on that host, put etcd.yaml in {DISABLED_MANIFESTS_DIR} or etcd.env at {DISABLED_ETCD_ENV_FILE}; this run \
         starts etcd from there"
    ))
}

pub fn restore(survey: &Survey, assessment: &QuorumAssessment, options: RestoreOptions<'_>) -> Result<Restore> {
    Fault::all(survey.blind_spots(assessment))?;
    let ca = common_ca(survey, assessment);
    // Its API server would not come back from the restart.
    let is_mistaken = |(host, state): &(&HostName, &HostState)| {
        assessment.roles.get(*host) == Some(&DataRole::Member) && !belongs(state, &ca)
    };
    Fault::all(survey.states().filter(is_mistaken).map(|(host, state)| ca::foreign(host, &state.facts)))?;
    let takes_part = |(host, state): &(&HostName, &HostState)| {
        state.facts.etcd.is_some() && belongs(state, &ca) && assessment.roles.get(*host) != Some(&DataRole::Removed)
    };
    let mut participants: Vec<(&HostName, &HostState)> = survey.states().filter(takes_part).collect();
    let freshest = assessment.intact().first().copied();
    // Of two inventory names for one machine, the one that has the member stays.
    participants.sort_by_key(|(host, state)| {
        let is_source = options.snapshot.is_none() && freshest.is_some_and(|(source, _)| source == *host);
        (!is_source, assessment.members().all(|entry| !entry.is_at(Some(host))), !state.facts.is_endpoint())
    });
    let mut peer_urls = BTreeSet::new();
    participants.retain(|(_, state)| peer_urls.insert(state.facts.etcd.as_ref().map(|etcd| etcd.peer_url.clone())));

    let source = options.snapshot.map(|snapshot| &snapshot.status).or(freshest.map(|(_, status)| status));
    let source = source.ok_or_else(|| no_source(assessment))?;
    let (seed, state) = match (participants.first(), freshest) {
        (Some(first), Some((host, _))) if options.snapshot.is_none() && first.0 != host => Err(without_manifest(host)),
        (None, Some((host, _))) => Err(without_manifest(host)),
        (first, _) => first.copied().ok_or_else(|| Fault::new("no reachable host has an etcd manifest and a CA")),
    }?;

    // Without the old cluster's own list, any control plane may have been a member.
    let knows_members = assessment.membership.is_some()
        && survey.unfinished_restore(assessment).is_none()
        && !assessment.has_lone_misplaced_voter();
    let left_out: Vec<HostName> = (survey.hosts.iter())
        .filter(|(host, probe)| {
            let is_absent = probe.is_control && probe.is_unreachable();
            assessment.members().any(|entry| entry.is_at(Some(host)))
                || is_absent && (!knows_members || survey.has_external_etcd() || options.fenced.contains(host))
                || !knows_members && source.members.iter().any(|member| probe.identity.is(member))
        })
        .filter(|(host, _)| participants.iter().all(|(other, _)| other != host))
        .map(|(host, _)| host.clone())
        .collect();

    let mut faults = fencing_faults(survey, &left_out, options.fenced);
    // It may have been in use since, and a restore would stop it and set its data aside.
    let is_working_outcast = |(host, state): &&(&HostName, &HostState)| {
        matches!(assessment.roles.get(*host), Some(DataRole::Superseded(_)))
            && state.has_quorum()
            && !options.damaged.contains(host)
    };
    faults.extend(participants.iter().filter(is_working_outcast).map(|(host, _)| {
        Fault::new(format!("the etcd on {host} was superseded by a restore, but has quorum and may have newer writes"))
            .hint("if its data can be discarded, add the host to -e damaged=HOSTS")
    }));
    let cas = ca::lineage(&ca, survey.states().map(|(_, state)| &*state.facts));
    faults.extend(options.snapshot.and_then(|snapshot| snapshot_fault(snapshot, &cas)));
    for (host, member) in &participants {
        let copies = match (
            *host == seed,
            options.snapshot.is_some() || matches!(state.etcd_process, EtcdProcessState::Serving { .. }),
        ) {
            (true, true) => source.db_bytes,
            (true, false) => state.data_bytes.saturating_add(LOG_BYTES),
            (false, _) => 0,
        };
        let needed_bytes = source.db_bytes.saturating_add(copies).saturating_add(LOG_BYTES);
        faults.extend(member_host::faults(host, member, needed_bytes, "restore"));
    }
    let control_planes =
        api_hosts(survey, assessment, &Vec::from_iter(participants.iter().map(|(host, _)| (*host).clone())));
    let lacks_api = match state.facts.member(seed)?.deployment.topology() {
        EtcdTopology::External => control_planes
            .is_empty()
            .then(|| "no reachable host has both a kube-apiserver.yaml and a usable admin.conf".to_owned()),
        EtcdTopology::Stacked => {
            state.facts.api.is_none().then(|| format!("{seed} has no kube-apiserver.yaml, or no usable admin.conf"))
        }
    };
    if let Some(problem) = lacks_api {
        let hint = format!("put the manifest in {DISABLED_MANIFESTS_DIR} on the control-plane node");
        faults.push(Fault::new(problem).hint(hint));
    }
    Fault::all(faults)?;

    let seen = survey
        .stores()
        .map(|(_, status)| status.revision)
        .chain(survey.restore_markers().map(|marker| marker.revision));
    let revision = bumped_revision(seen.fold(source.revision, i64::max));
    let mut others: Vec<HostName> = participants.iter().skip(1).map(|(host, _)| (*host).clone()).collect();
    others.sort();
    Ok(Restore {
        seed: seed.clone(),
        others,
        control_planes,
        left_out,
        has_quorum: has_quorum(survey, assessment),
        old_members: survey
            .stores()
            .map(|(_, status)| status)
            .chain([source])
            .flat_map(|status| &status.members)
            .map(|member| member.id)
            .collect(),
        bump: if can_bump(state.etcd_version()) { revision - source.revision } else { 0 },
        revision,
        ca,
    })
}

/// A host that only runs etcd has no CA of Kubernetes to tell by.
fn belongs(state: &HostState, ca: &str) -> bool {
    ca::holds(&state.facts, ca)
        || state.facts.ca.is_empty() && state.facts.api.is_none() && state.facts.external_member().is_some()
}

/// The API servers of these members, in their order, and then those that have no member of their own and use one of
/// them.
pub fn api_hosts(survey: &Survey, assessment: &QuorumAssessment, members: &[HostName]) -> Vec<HostName> {
    let ca = common_ca(survey, assessment);
    let participants: Vec<(&HostName, &HostState)> =
        members.iter().filter_map(|host| Some((host, survey.state(host)?))).collect();
    let external = participants.iter().filter_map(|(_, state)| state.facts.external_member());
    let clients: Vec<_> = external.map(|etcd| &etcd.client).collect();
    let apart = survey.states().filter(|(_, state)| {
        let mut servers = state.facts.api.iter().flat_map(|api| api.etcd_servers());
        state.facts.etcd.is_none() && ca::holds(&state.facts, &ca) && servers.any(|server| clients.contains(&&server))
    });
    let all = participants.iter().copied().chain(apart);
    all.filter(|(_, state)| state.facts.api.is_some()).map(|(host, _)| host.clone()).collect()
}

fn no_source(assessment: &QuorumAssessment) -> Fault {
    let found = assessment.roles.iter().map(|(host, role)| format!("\nthe etcd on {host} {}", role.describe()));
    let mut hint = "bring a member back, or restore a backup with -e snapshot=FILE".to_owned();
    if assessment.roles.values().any(|role| matches!(role, DataRole::Superseded(_))) {
        hint += "; to go back to superseded data, rename /var/lib/runbook/restores on every node";
    }
    Fault::new(format!("no reachable host has the cluster's data{}", found.collect::<String>())).hint(hint)
}

/// The CA of the holders of the cluster's data, else of the hosts that run etcd; and of the API servers that use them.
fn common_ca(survey: &Survey, assessment: &QuorumAssessment) -> String {
    let holders = survey.states().filter(|(host, state)| match assessment.membership {
        Some(_) => assessment.roles.get(*host) == Some(&DataRole::Member),
        None => state.facts.etcd.is_some(),
    });
    let is_external = survey.has_external_etcd();
    let apart =
        survey.states().filter(|(_, state)| is_external && state.facts.etcd.is_none() && state.facts.api.is_some());
    let holders: Vec<_> = holders.chain(apart).map(|(_, state)| &*state.facts).collect();
    ca::cluster_ca(&holders, &survey.states().map(|(_, state)| &*state.facts).collect::<Vec<_>>()).unwrap_or_default()
}

fn fencing_faults(survey: &Survey, left_out: &[HostName], fenced: &[HostName]) -> Vec<Fault> {
    let answering = fenced.iter().filter(|host| survey.state(host).is_some()).map(|host| {
        Fault::new(format!("{host} is listed in `fenced` but accepts SSH connections"))
            .hint("remove it from `fenced`; if its data must not be used, add it to -e damaged=HOSTS")
    });
    let absent: Vec<&HostName> = left_out.iter().filter(|host| survey.hosts[*host].is_unreachable()).collect();
    let undeclared = absent.iter().filter(|host| !fenced.contains(host)).map(|host| {
        let question = format!("If {host} is off and will stay off, type its name");
        Fault::new(format!("the member {host} is unreachable, and could form a second cluster if it came back"))
            .hint(format!(
                "bringing it back loses no data; otherwise make sure that it stays off, and add -e fenced={}",
                crate::model::text::join(&absent, ",")
            ))
            .waived_by(liveness::declaration(host, question))
    });
    // Data that is left running beside the restored cluster would be a second one.
    let unmanaged = left_out
        .iter()
        .filter(|host| survey.state(host).is_some_and(|state| state.etcd_process != EtcdProcessState::Stopped));
    answering.chain(undeclared).chain(unmanaged.map(without_manifest)).collect()
}

/// `cas` has the pin of the cluster's CA, and then those of its earlier CAs.
pub fn snapshot_fault(snapshot: &Snapshot, cas: &[String]) -> Option<Fault> {
    let ca = cas.first().map_or("", String::as_str);
    let why = match &snapshot.ca_pins[..] {
        _ if !snapshot.status.holds_kubernetes => "does not contain a kubeadm cluster".to_owned(),
        [first, ..] if !snapshot.ca_pins.iter().any(|pin| cas.contains(pin)) => {
            format!("is from another cluster: its CA is {first}, but the hosts' CA is {ca}")
        }
        _ => return None,
    };
    Some(Fault::new(format!("the snapshot {} {why}", snapshot.location)).hint("use a snapshot of this cluster"))
}
