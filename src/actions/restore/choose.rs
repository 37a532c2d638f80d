//! `restore.choose`

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Query, Scope};
use crate::cluster::collect::dns::resolve;
use crate::cluster::collect::host_state::Purpose;
use crate::cluster::collect::survey;
use crate::cluster::store::{self, KUBE_SYSTEM_KEY, member};
use crate::decide::etcd::host_state::EtcdProcessState;
use crate::decide::etcd::quorum::QuorumAssessment;
use crate::decide::etcd::restore_plan::choice::{self, Choice};
use crate::decide::etcd::restore_plan::endpoint::{self, EndpointChoice, EndpointEvidence};
use crate::decide::etcd::restore_plan::fenced::Fenced;
use crate::decide::etcd::restore_plan::{self, RecoveryPlan, Restore, RestoreOptions};
use crate::decide::etcd::survey::Survey;
use crate::decide::etcd::versions;
use crate::formats::address::Address;
use crate::formats::snapshot::Snapshot;
use crate::model::fault::{Fault, Result};
use crate::model::impact::Impact;
use crate::model::name::HostName;
use crate::operations::context::{Reader, require};
use crate::operations::output::Output;

/// Decides how etcd gets its quorum back, or refuses.
#[derive(Deserialize, JsonSchema)]
pub struct Choose {
    /// A snapshot file or a backup, on this machine or in S3. By default the most up-to-date surviving member is used.
    snapshot: Option<String>,
    /// The file of the private key that decrypts it.
    identity: Option<String>,
    /// Restore the snapshot even if the cluster works, or could.
    #[serde(default)]
    discard_live_data: bool,
    /// The hosts that you confirm are off. A member's ID or address stands for its host.
    #[serde(default)]
    fenced: Vec<String>,
    /// Reachable hosts whose data must not be used.
    #[serde(default)]
    damaged: Vec<HostName>,
    /// An unfinished restore to redo, from the member that it created.
    redo: Option<String>,
    /// The new API endpoint; by default the current one, unless its host is left out.
    endpoint: Option<String>,
}

impl Query for Choose {
    const NAME: &str = "restore.choose";
    const SCOPE: Scope = Scope::Cluster;
    const IMPACT: Impact = Impact::ChoosesData;
    const IS_INTERNAL: bool = true;
    type Outputs = Choice;

    async fn read(&self, cx: &Reader<'_>) -> Result<Output<Choice>> {
        let backup = match self.snapshot.as_deref() {
            Some("") => return Err(Fault::new("`snapshot` is empty").hint("name a file, or leave the parameter out")),
            Some(path) => Some(cx.backup(path, self.identity.as_deref()).await?),
            None => None,
        };
        let snapshot = backup.as_ref().map(|backup| &backup.snapshot);
        let mut survey = survey::read(cx.cluster, Purpose::Change).await?;
        survey::ask_peers(cx.cluster, &mut survey).await;
        let is_host = |word: &str| cx.cluster.fleet.inventory.hosts.contains_key(word);
        let fenced = Fenced::resolve(&survey, &self.fenced, is_host)?;
        survey.fenced_members = fenced.members;
        let assessment = survey.assess(&self.damaged)?;
        let options = RestoreOptions {
            snapshot,
            discard_live_data: self.discard_live_data,
            fenced: &fenced.hosts,
            damaged: &self.damaged,
            redo: self.redo.as_deref(),
        };
        let mut explained = match restore_plan::decide(&survey, &assessment, options)? {
            RecoveryPlan::Start(members) => choice::start(&survey, &assessment, members),
            RecoveryPlan::Restore(restore) => {
                if let Some(snapshot) = snapshot {
                    require_same_cluster(cx, &survey, &assessment, snapshot).await?;
                    let members = [std::slice::from_ref(&restore.seed), &restore.others[..]].concat();
                    versions::require_readable(snapshot, &survey, &members)?;
                }
                let endpoint = self.choose_endpoint(cx, &survey, &restore).await?;
                choice::restore(&survey, &assessment, options, restore, endpoint)
            }
        };
        explained.choice.snapshot = explained.choice.snapshot.and(backup.map(|backup| backup.location.to_string()));
        explained.choice.fenced = fenced.hosts.iter().map(HostName::to_string).chain(fenced.addresses).collect();
        Ok(Output::new(explained.lines.join("\n")).with(explained.choice).leaving(explained.follow_ups))
    }
}

/// Two clusters can share a CA. Where the cluster's data is left, the UID of kube-system tells them apart.
async fn require_same_cluster(
    cx: &Reader<'_>,
    survey: &Survey,
    assessment: &QuorumAssessment,
    snapshot: &Snapshot,
) -> Result<()> {
    let path = &snapshot.location;
    let witness = assessment.intact().first().and_then(|(host, _)| Some((*host, survey.state(host)?)));
    let (Some((host, state)), Some(uid)) = (witness, &snapshot.kube_system_uid) else {
        return require(!snapshot.ca_pins.is_empty(), || format!("cannot verify that {path} is from this cluster"))
            .map_err(|fault| fault.hint("its ConfigMaps are encrypted; name the directory that etcd-backup created"));
    };
    let fits = match state.etcd_process {
        EtcdProcessState::Serving { .. } => {
            let object = cx.cluster.etcd(host).await?.get(&state.facts.etcd_key(KUBE_SYSTEM_KEY)).await?;
            object.and_then(|object| store::uid_in(&object)).as_ref() == Some(uid)
        }
        _ => member::mentions(&*cx.cluster.fleet.host(host)?, state.facts.etcd_dir(), uid).await?,
    };
    require(fits, || {
        format!("the snapshot {path} is from another cluster: its kube-system UID, {uid}, is not {host}'s")
    })
    .map_err(|fault| {
        fault.hint("use a snapshot of this cluster; if the hosts' data is wrong instead, list them in -e damaged=")
    })
}

impl Choose {
    async fn choose_endpoint(&self, cx: &Reader<'_>, survey: &Survey, restore: &Restore) -> Result<EndpointChoice> {
        let requested = self.endpoint.as_deref().filter(|text| !text.is_empty()).map(Address::parse).transpose()?;
        let host = restore.control_planes.first().unwrap_or(&restore.seed);
        let machine = cx.cluster.fleet.host(host)?;
        let facts = cx.cluster.facts(host).await?;
        let mut resolved = BTreeMap::new();
        if let Some(address) = requested.as_ref().or(facts.endpoint.as_ref()) {
            resolved.insert(address.host.clone(), resolve(&machine, &address.host).await?);
        }
        let certificate = machine.read(&format!("{}/apiserver.crt", facts.layout.pki_dir)).await?.unwrap_or_default();
        let evidence = EndpointEvidence { host, facts: &facts, certificate: &certificate, resolved };
        endpoint::choose(survey, &restore.left_out, requested, &evidence)
    }
}
