//! Asks a host's peers whether they still reach it. A time-out from here is no proof of death.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::Cluster;
use crate::formats::address::Reach;
use crate::model::fault::{Fault, Result};
use crate::model::locked;
use crate::model::name::HostName;

/// etcd's peer and client ports, the API server's, kubelet's and sshd's.
const PORTS: [u16; 5] = [2380, 2379, 6443, 10250, 22];

/// Several checks of one plan ask the same, and each attempt that gets no answer takes 1.5 s.
const SILENCE_COUNTS_FOR: Duration = Duration::from_secs(3);

/// A peer, and the address and port that it connects to.
type Attempt = (HostName, String, u16);

/// When each attempt last ended without an answer.
#[derive(Default)]
pub struct Unanswered(Mutex<HashMap<Attempt, Instant>>);

/// A run always makes a new attempt.
async fn reach(cluster: &Cluster, attempt: Attempt) -> Result<Reach> {
    let ended = locked(&cluster.unanswered.0).get(&attempt).copied();
    if cluster.run_started.get().is_none() && ended.is_some_and(|ended| ended.elapsed() < SILENCE_COUNTS_FOR) {
        return Ok(Reach::Silent);
    }
    let (peer, address, port) = &attempt;
    let reach = cluster.fleet.host(peer)?.reach(address, *port).await?;
    if reach == Reach::Silent {
        locked(&cluster.unanswered.0).insert(attempt, Instant::now());
    }
    Ok(reach)
}

/// Each peer that gets an answer, with the address and port that gave it.
pub async fn reached_by(
    cluster: &Cluster,
    peers: &[HostName],
    addresses: &BTreeSet<String>,
) -> Result<Vec<(HostName, String)>> {
    let attempts = peers.iter().flat_map(|peer| {
        addresses.iter().flat_map(|address| PORTS.iter().map(move |port| (address, *port))).map(move |to| (peer, to))
    });
    let reached = attempts.map(async |(peer, (address, port))| {
        let reach = reach(cluster, (peer.clone(), address.clone(), port)).await?;
        Ok::<_, Fault>((reach == Reach::Open).then(|| (peer.clone(), format!("{address}:{port}"))))
    });
    Ok(futures::future::try_join_all(reached).await?.into_iter().flatten().collect())
}
