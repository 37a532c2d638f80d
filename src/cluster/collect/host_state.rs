//! Surveys one host.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::cluster::Cluster;
use crate::cluster::store::member;
use crate::decide::etcd::damage;
use crate::decide::etcd::host_state::{EtcdProcessState, Expiry, HostState};
use crate::formats::address::Reach;
use crate::formats::certificate;
use crate::formats::log::Log;
use crate::layout::facts::host::HostFacts;
use crate::model::etcd::Status;
use crate::model::fault::{Fault, FaultKind, Result};
use crate::model::name::HostName;
use crate::shell::{one_liner, script};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// What has not answered by the deadline counts as silent.
    Triage { deadline: Instant },
    /// Each host gets its time, and a broken link is a fault. The API servers, slow without etcd, are not asked.
    Change,
}

/// Just under the client's own deadline, which tells silence from a refusal.
const SILENCE: Duration = Duration::from_millis(2800);

pub async fn read(cluster: &Cluster, host: &HostName, facts: Arc<HostFacts>, purpose: Purpose) -> Result<HostState> {
    let machine = cluster.fleet.host(host)?;
    let of_member = |flag| facts.etcd.as_ref().and_then(|etcd| etcd.flags.get(flag));
    let script = script!(
        "scripts/host-state.sh" for facts,
        MEMBER_CA = of_member("trusted-ca-file"),
        MEMBER_CERTIFICATE = of_member("cert-file"),
        CLIENT_CERTIFICATE = facts.api.as_ref().and_then(|api| api.flags.get("etcd-certfile"))
    );
    let api = async {
        let (Some(_), Purpose::Triage { deadline }) = (&facts.api, purpose) else { return None };
        let ready = async { cluster.api_on(host).await?.ready().await };
        // A slow API server must not cost what is known of the host's etcd.
        let answer = tokio::time::timeout_at(deadline - Duration::from_millis(200), ready).await;
        Some(answer.unwrap_or_else(|_| Err(Fault::new(format!("the API server on {host} did not answer in time")))))
    };
    let (sections, answer, api) = futures::join!(machine.sections(script), ask_etcd(cluster, host), api);
    let sections = sections?;

    let (mut etcd_process, mut store) = match answer {
        Some(Ok((status, has_quorum))) => (EtcdProcessState::Serving { has_quorum }, Some(Ok(status))),
        Some(Err(fault)) if fault.kind == FaultKind::LinkLost => return Err(fault),
        unanswered => {
            let etcd_process = match unanswered {
                _ if facts.has_unknown_service() => EtcdProcessState::Unseen(facts.no_etcd(host)),
                _ if sections.text("running").is_empty() => EtcdProcessState::Stopped,
                Some(Err(fault)) => explain_refusal(cluster, host, &facts, fault).await?,
                _ => EtcdProcessState::Mute,
            };
            (etcd_process, member::read(&machine, facts.etcd_dir()).await.transpose())
        }
    };
    match &store {
        Some(Err(fault)) if fault.kind == FaultKind::LinkLost => return Err(fault.clone()),
        // Files that are being written may only look damaged.
        Some(Err(fault)) if etcd_process == EtcdProcessState::Mute => {
            etcd_process = EtcdProcessState::Unseen(fault.clone())
        }
        _ => {}
    }
    // Only the start of the files was read here, but etcd has read them all.
    let fatal_line = Log::parse(sections.text("last-run")).last_fatal();
    if let Some(line) = fatal_line.filter(|line| damage::blames_the_data(line))
        && store.is_some()
        && etcd_process == EtcdProcessState::Stopped
        && sections.text("changed-since").is_empty()
    {
        store = Some(Err(Fault::new(format!("etcd exits with: {line}"))));
    }
    let dated = |(path, pem): (&str, &str)| Some(Expiry { expires: certificate::expiry(pem)?, path: path.to_owned() });
    let mut certificates: Vec<Expiry> = sections.iter().filter_map(dated).collect();
    certificates.sort();
    Ok(HostState {
        etcd_process,
        store,
        api,
        certificates,
        clock: facts.clock(),
        data_bytes: sections.kib("data-kib").unwrap_or(0),
        free_bytes: sections.kib("free-kib"),
        twins: sections.lines("twins"),
        facts,
    })
}

/// The member's status, and whether it proves quorum. `None` if it is silent.
pub async fn ask_etcd(cluster: &Cluster, host: &HostName) -> Option<Result<(Status, bool)>> {
    let asked = tokio::time::timeout(SILENCE, async { cluster.etcd(host).await?.status().await }).await.ok()?;
    let Ok(status) = &asked else { return asked.err().map(Err) };
    let has_quorum = status.leader.is_some() && async { cluster.etcd(host).await?.prove_quorum().await }.await.is_ok();
    Some(asked.map(|status| (status, has_quorum)))
}

/// A process that is starting or crashing refuses too. Only one that goes on listening is hidden from us.
pub async fn explain_refusal(
    cluster: &Cluster,
    host: &HostName,
    facts: &HostFacts,
    refusal: Fault,
) -> Result<EtcdProcessState> {
    let (machine, Some(etcd)) = (cluster.fleet.host(host)?, &facts.etcd) else {
        return Ok(EtcdProcessState::Unseen(refusal));
    };
    let processes = one_liner!("pod_processes etcd" for facts);
    let local = etcd.local();
    Ok(match machine.reach(&local.host, local.port).await {
        Err(fault) if fault.kind == FaultKind::LinkLost => return Err(fault),
        Err(fault) => EtcdProcessState::Unseen(fault),
        Ok(_) if machine.inspect(processes).await?.stdout.trim().is_empty() => EtcdProcessState::Stopped,
        Ok(Reach::Open) if ask_etcd(cluster, host).await.is_some_and(|again| again.is_err()) => {
            EtcdProcessState::Unseen(refusal)
        }
        Ok(_) => EtcdProcessState::Mute,
    })
}
