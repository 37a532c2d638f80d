//! `restore.choose`

use std::collections::BTreeSet;

use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::Query;
use crate::cluster::collect::dns::resolve;
use crate::cluster::collect::host_state::Purpose;
use crate::cluster::collect::survey;
use crate::cluster::store::{self, KUBE_SYSTEM_KEY, member};
use crate::decide::etcd::host_state::EtcdProcessState;
use crate::decide::etcd::quorum::{DataRole, QuorumAssessment};
use crate::decide::etcd::restore_plan::{self, RecoveryPlan, Restore, RestoreOptions};
use crate::decide::etcd::survey::Survey;
use crate::formats::address::Address;
use crate::formats::certificate::{self, key_pins};
use crate::formats::snapshot::Snapshot;
use crate::model::etcd::Id;
use crate::model::fault::{Fault, Result};
use crate::model::work::Output;
use crate::model::{text, to_value};
use crate::operations::context::{Reader, require};

/// Decides how etcd gets its quorum back, or refuses. Gives `restores` (false if starting members is enough), the hosts
/// `seed`, `others`, `members`, `left_out`, `control_planes`, `workers` and `nodes`, and what the other `restore` actions take.
#[derive(Deserialize, JsonSchema)]
pub struct Choose {
    /// A snapshot file or a backup's folder on this machine; by default the freshest survivor is the source.
    snapshot: Option<String>,
    /// Go back to the snapshot even though the cluster works, or could.
    #[serde(default)]
    discard_live_data: bool,
    /// Hosts that the operator declares off.
    #[serde(default)]
    fenced: Vec<String>,
    /// Reachable hosts whose data must not be used.
    #[serde(default)]
    damaged: Vec<String>,
    /// An unfinished restore that is to be made again, from the member that it had made.
    redo: Option<String>,
    /// The API endpoint from now on; by default the present one, unless it is a host that is left out.
    endpoint: Option<String>,
}

/// What later steps see.
#[derive(Default, Serialize)]
struct Choice {
    restores: bool,
    has_quorum: bool,
    voters: usize,
    seed: String,
    others: Vec<String>,
    members: Vec<String>,
    left_out: Vec<String>,
    control_planes: Vec<String>,
    /// The members and the control planes. The first of them starts before etcd has regrown.
    #[serde(rename = "team")]
    participants: Vec<String>,
    workers: Vec<String>,
    /// Those of all these that run a kubelet.
    nodes: Vec<String>,
    snapshot: Option<String>,
    sha256: Option<String>,
    bump: i64,
    revision: i64,
    old_members: BTreeSet<Id>,
    /// Ties the notes to the old members: Kubernetes' CA or, as a service's host may lack that, etcd's.
    anchor: String,
    endpoint: String,
    /// The names and addresses of the hosts that are left out.
    stale: BTreeSet<String>,
    /// The addresses of the unreachable ones, if their API servers list the members that are restored.
    fence: BTreeSet<String>,
}

impl Query for Choose {
    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        let snapshot = match self.snapshot.as_deref() {
            Some("") => return Err(Fault::new("`snapshot` is empty").hint("name a file, or leave the parameter out")),
            Some(path) => Some(Snapshot::open(path.as_ref()).await?),
            None => None,
        };
        let mut survey = survey::read(cx.cluster, Purpose::Change).await?;
        survey::ask_peers(cx.cluster, &mut survey).await;
        let assessment = survey.assess(&self.damaged)?;
        let options = RestoreOptions {
            snapshot: snapshot.as_ref(),
            discard_live_data: self.discard_live_data,
            fenced: &self.fenced,
            damaged: &self.damaged,
            redo: self.redo.as_deref(),
        };
        let (choice, account, follow_ups) = match restore_plan::decide(&survey, &assessment, options)? {
            RecoveryPlan::Start(members) => start(&survey, &assessment, members),
            RecoveryPlan::Restore(restore) => {
                if let Some(snapshot) = &snapshot {
                    require_same_cluster(cx, &survey, &assessment, snapshot).await?;
                }
                self.restore(cx, &survey, &assessment, restore, snapshot.as_ref()).await?
            }
        };
        let summary = account.into_iter().chain(describe_members(&survey, &assessment)).collect::<Vec<_>>().join("\n");
        let fields = to_value(choice).as_object().cloned().unwrap_or_default();
        Ok(Output { summary, fields, outstanding: follow_ups, ..Output::default() })
    }
}

/// The choice, the lines that explain it, and what is left for a person.
type Explained = (Choice, Vec<String>, Vec<String>);

fn start(survey: &Survey, assessment: &QuorumAssessment, members: Vec<String>) -> Explained {
    let listed = assessment.members().filter_map(|entry| entry.host.clone());
    let left_out: Vec<String> = listed.filter(|host| !members.contains(host)).collect();
    let follow_ups =
        left_out.iter().map(|host| format!("Bring {host} back, or replace it with replace-master")).collect();
    let account = format!("start {}: a majority is intact, so nothing is restored or lost", text::list(&members));
    let control_planes = restore_plan::api_hosts(survey, assessment, &members);
    let (seed, participants) = (members.first().cloned().unwrap_or_default(), participants(&control_planes, &members));
    let nodes = with_kubelet(survey, &participants);
    (
        Choice { seed, members, left_out, control_planes, participants, nodes, ..Choice::default() },
        vec![account],
        follow_ups,
    )
}

fn participants(control_planes: &[String], members: &[String]) -> Vec<String> {
    IndexSet::<&String>::from_iter(control_planes.iter().chain(members)).into_iter().cloned().collect()
}

fn with_kubelet(survey: &Survey, hosts: &[String]) -> Vec<String> {
    hosts.iter().filter(|host| survey.state(host).is_some_and(|state| state.facts.has_joined())).cloned().collect()
}

/// An API server that uses only its own member cannot reach the restored one, and needs no fence.
fn fence(survey: &Survey, left_out: &[String]) -> BTreeSet<String> {
    if !survey.states().any(|(_, state)| state.facts.lists_etcd_members()) {
        return BTreeSet::new();
    }
    let absent = left_out.iter().filter(|host| survey.state(host).is_none()).flat_map(|host| survey.addresses(host));
    let is_in_use = |address: &String| survey.states().any(|(_, state)| state.facts.addresses.contains(address));
    absent.filter(|address| address.parse::<std::net::IpAddr>().is_ok() && !is_in_use(address)).collect()
}

/// The candidates side by side.
fn describe_members(survey: &Survey, assessment: &QuorumAssessment) -> Vec<String> {
    let line = |(host, role): (&String, &DataRole)| {
        let state = survey.state(host)?;
        let process = if state.etcd_process == EtcdProcessState::Stopped { "stopped" } else { "running" };
        let numbers =
            state.status().map(|status| format!(", index {}, revision {}", status.raft_index, status.revision));
        Some(format!("  {host}: {}, {process}{}", role.describe(), numbers.unwrap_or_default()))
    };
    assessment.roles.iter().filter_map(line).collect()
}

/// Two clusters can share a CA. Where the cluster's data is left, the UID of kube-system tells them apart.
async fn require_same_cluster(
    cx: &Reader<'_>,
    survey: &Survey,
    assessment: &QuorumAssessment,
    snapshot: &Snapshot,
) -> Result<()> {
    let path = snapshot.path.display();
    let witness = assessment.intact().first().and_then(|(host, _)| Some((*host, survey.state(host)?)));
    let (Some((host, state)), Some(uid)) = (witness, &snapshot.kube_system_uid) else {
        return require(!snapshot.ca_pins.is_empty(), || format!("nothing shows that {path} is of this cluster"))
            .map_err(|fault| fault.hint("its ConfigMaps are encrypted; name the folder that etcd-backup made"));
    };
    let fits = match state.etcd_process {
        EtcdProcessState::Serving { .. } => {
            let object = cx.cluster.etcd(host).await?.get(&state.facts.etcd_key(KUBE_SYSTEM_KEY)).await?;
            object.and_then(|object| store::uid_in(&object)).as_ref() == Some(uid)
        }
        _ => member::mentions(&*cx.cluster.fleet.host(host)?, state.facts.etcd_dir(), uid).await?,
    };
    require(fits, || format!("the snapshot {path} is of another cluster: its kube-system UID, {uid}, is not {host}'s"))
        .map_err(|fault| {
            fault.hint("take one of this cluster; if it is the hosts' data that is wrong, name them in -e damaged=")
        })
}

fn describe_source(assessment: &QuorumAssessment, restore: &Restore, snapshot: Option<&Snapshot>) -> [String; 2] {
    let (seed, freshest) = (&restore.seed, assessment.intact().first().map(|(_, status)| status.revision));
    let Some(snapshot) = snapshot else {
        if assessment.has_lone_misplaced_voter() {
            return [
                format!("restore from {seed}, at revision {}, to give it its own peer URL", freshest.unwrap_or(0)),
                "will be lost: whatever was written only to another host's etcd".to_owned(),
            ];
        }
        let absent = Some(text::list(&restore.left_out)).filter(|hosts| !hosts.is_empty());
        return [
            format!("restore from {seed}, the freshest survivor, at revision {}", freshest.unwrap_or(0)),
            format!("may be lost: the last writes, if only {} had them", absent.unwrap_or("the others".to_owned())),
        ];
    };
    let (revision, taken) = (snapshot.status.revision, snapshot.taken.map(|time| time.to_string()));
    let known = freshest.filter(|freshest| *freshest > revision);
    [
        format!(
            "restore {} on {seed}: revision {revision}, {} keys, checksum good",
            snapshot.path.display(),
            snapshot.keys
        ),
        format!(
            "will be lost: every write after {}{}",
            taken.map_or("it was taken".to_owned(), |time| format!("about {time}")),
            known.map(|freshest| format!("; the members have reached revision {freshest}")).unwrap_or_default()
        ),
    ]
}

impl Choose {
    async fn restore(
        &self,
        cx: &Reader<'_>,
        survey: &Survey,
        assessment: &QuorumAssessment,
        restore: Restore,
        snapshot: Option<&Snapshot>,
    ) -> Result<Explained> {
        let (mut account, mut follow_ups) = (describe_source(assessment, &restore, snapshot).to_vec(), Vec::new());
        account.extend(self.redo.iter().map(|run| format!("this ends what restore {run} left unfinished")));
        if restore.bump == 0 {
            account
                .push("this etcd cannot raise the revision or mark it compacted, so watchers keep stale caches".into());
            follow_ups.push("Restart every pod that watches the API, such as the CNI, DNS and operators".to_owned());
        } else {
            account.push(format!("the revision jumps to {} and is marked compacted", restore.revision));
        }
        let seed = survey.state(&restore.seed).and_then(|state| state.facts.etcd.as_ref());
        if seed.is_some_and(|etcd| etcd.flags.get("enable-v2").is_some_and(|on| on.eq_ignore_ascii_case("true"))) {
            account.push("etcd's v2 store is on, and no restore keeps what it holds".to_owned());
            follow_ups.push(
                "If Canal or flannel uses etcd's v2 store, set it up again: cluster.yml --tags network".to_owned(),
            );
        }
        let names = |host: &String| survey.hosts[host].identity.names.clone().into_iter().chain(survey.addresses(host));
        let mut stale: BTreeSet<String> = restore.left_out.iter().flat_map(names).collect();
        let endpoint = self.endpoint(cx, survey, &restore, &mut stale, &mut follow_ups).await?;
        follow_ups.extend(restore.left_out.iter().map(|host| match survey.state(host) {
            None => {
                format!("Keep {host} off until it is rebuilt; if it comes back, run quarantine-member -e host={host}")
            }
            Some(_) => format!("{host} has no etcd manifest, and is no member any more"),
        }));
        if !restore.left_out.is_empty() {
            let wanted = 1 + restore.others.len() + restore.left_out.len();
            follow_ups.push(format!("Grow back to {wanted} members with add-control-plane or replace-master"));
        }
        let members: Vec<String> = std::iter::once(&restore.seed).chain(&restore.others).cloned().collect();
        let mut workers = Vec::new();
        for (host, probe) in survey.hosts.iter().filter(|(_, probe)| !probe.is_control) {
            match &probe.state {
                Ok(state) if state.facts.kubelet_is_active && key_pins(&state.facts.ca).contains(&restore.ca) => {
                    workers.push(host.clone());
                }
                Ok(_) => {}
                Err(_) => follow_ups
                    .push(format!("{host} was unreachable: see that its kubelet uses {endpoint}, and restart it")),
            }
        }
        let ca_bundle = survey.state(&restore.seed).map(|state| key_pins(&state.facts.ca_bundle())).unwrap_or_default();
        let participants = participants(&restore.control_planes, &members);
        let choice = Choice {
            fence: fence(survey, &restore.left_out),
            nodes: [with_kubelet(survey, &participants), workers.clone()].concat(),
            anchor: ca_bundle.into_iter().next().unwrap_or_default(),
            control_planes: restore.control_planes,
            participants,
            restores: true,
            has_quorum: restore.has_quorum,
            voters: assessment.voters(),
            snapshot: snapshot.map(|snapshot| snapshot.path.display().to_string()),
            sha256: snapshot.map(|snapshot| snapshot.sha256.clone()),
            endpoint: endpoint.to_string(),
            seed: restore.seed,
            others: restore.others,
            left_out: restore.left_out,
            bump: restore.bump,
            revision: restore.revision,
            old_members: restore.old_members,
            members,
            workers,
            stale,
        };
        Ok((choice, account, follow_ups))
    }

    /// No API server can be asked, so an endpoint stays unless it leads only to hosts that are left out.
    async fn endpoint(
        &self,
        cx: &Reader<'_>,
        survey: &Survey,
        restore: &Restore,
        stale: &mut BTreeSet<String>,
        follow_ups: &mut Vec<String>,
    ) -> Result<Address> {
        let first = restore.control_planes.first().unwrap_or(&restore.seed);
        let (machine, facts) = (cx.cluster.fleet.host(first)?, cx.cluster.facts(first).await?);
        let is_gone = async |address: &Address| {
            let resolved = resolve(&machine, &address.host).await?;
            Ok::<_, Fault>(stale.contains(&address.host) || !resolved.is_empty() && resolved.is_subset(stale))
        };
        let current = facts.endpoint.clone().filter(|current| !current.is_loopback());
        let chosen = match (self.endpoint.as_deref().filter(|text| !text.is_empty()), &current) {
            (Some(preferred), _) => Address::parse(preferred)?,
            (None, Some(current)) if !is_gone(current).await? => current.clone(),
            _ => {
                facts.api.as_ref().map(|api| api.address.clone()).ok_or_else(|| Fault::new("there is no API server"))?
            }
        };
        require(!is_gone(&chosen).await?, || format!("{chosen} cannot be the endpoint: its host is left out"))
            .map_err(|fault| fault.hint("name another with -e endpoint=HOST:PORT"))?;
        let certificate = machine.read(&format!("{}/apiserver.crt", facts.layout.pki_dir)).await?.unwrap_or_default();
        let is_member = survey.states().any(|(_, state)| state.facts.api.iter().any(|api| api.address == chosen));
        if current.as_ref() != Some(&chosen) {
            require(is_member || certificate::covers(&certificate, &chosen.host), || {
                format!("{chosen} cannot be the endpoint: it is not in the certificate of {first}")
            })
            .map_err(|fault| fault.hint("name an address that is, or leave `endpoint` out"))?;
            let (outside, url) = ("kubeconfigs, DNS names and CNI settings outside the nodes", chosen.url());
            // Where admin.conf points at its own host, what the others use cannot be seen from here.
            follow_ups.extend(match &current {
                Some(_) => Some(format!("Point {outside} at {url}")),
                None if restore.left_out.is_empty() => None,
                None => Some(format!("Take {} out of load balancers, {outside}", text::list(&restore.left_out))),
            });
            stale.extend(current.map(|current| current.to_string()));
        } else if !is_member && !restore.left_out.is_empty() {
            follow_ups
                .push(format!("Drop {} from the load balancer or DNS behind {chosen}", text::list(&restore.left_out)));
        }
        Ok(chosen)
    }
}
