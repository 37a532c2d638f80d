//! A client for one etcd member. The library has no failover and no deadlines, so each call gets one here.

use std::time::Duration;

use etcd_client::{AlarmAction, AlarmOptions, AlarmType, Client, CompactionOptions, GetOptions, MemberAddOptions};

use super::Permit;
use super::tls::{Dialer, root_cause};
use crate::model::etcd::{Alarm, Id, Member, Status};
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;

const READ_DEADLINE: Duration = Duration::from_secs(3);
const SLOW_DEADLINE: Duration = Duration::from_secs(20);
/// A value can have over a megabyte.
const SCANNED_AT_ONCE: i64 = 100;

#[derive(Clone)]
pub struct Etcd {
    client: Client,
    host: HostName,
    data_key: String,
}

impl Etcd {
    /// `data_key` is a key that only a store with the cluster's data has.
    pub async fn connect(dialer: Dialer, data_key: String) -> Result<Self> {
        let host = dialer.via.name.clone();
        let channel = tonic::transport::Endpoint::from_static("http://etcd").connect_with_connector_lazy(dialer);
        let client = Client::from_channel(etcd_client::Channel::Tonic(channel), None).await;
        Ok(Self { client: client.map_err(|error| Fault::new(error.to_string()))?, host, data_key })
    }

    async fn within<T>(
        &self,
        deadline: Duration,
        call: impl Future<Output = Result<T, etcd_client::Error>>,
    ) -> Result<T> {
        let cause = match tokio::time::timeout(deadline, call).await {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(etcd_client::Error::GRpcStatus(status))) => {
                std::error::Error::source(&status).map_or(Fault::new(status.message()), root_cause)
            }
            Ok(Err(error)) => root_cause(&error),
            Err(_) => Fault::new(format!("no answer in {} s", deadline.as_secs())),
        };
        Err(cause.within(format!("etcd on {}", self.host)))
    }

    pub async fn status(&self) -> Result<Status> {
        let (mut for_status, mut for_members) = (self.client.clone(), self.client.clone());
        let (status, members, data) = futures::join!(
            self.within(READ_DEADLINE, for_status.status()),
            self.within(READ_DEADLINE, for_members.member_list()),
            self.get(&self.data_key)
        );
        let status = status?;
        // A learner refuses to list the members.
        let members = if status.is_learner() { Vec::new() } else { members?.members().iter().map(member).collect() };
        let is_raised = |alarm: &Alarm| status.errors().iter().any(|error| error.contains(&alarm.to_string()));
        Ok(Status {
            cluster: Id(status.header().map_or(0, |header| header.cluster_id())),
            member: Id(status.header().map_or(0, |header| header.member_id())),
            leader: Some(Id(status.leader())).filter(|leader| leader.0 != 0),
            term: status.raft_term(),
            raft_index: status.raft_index(),
            revision: status.header().map_or(0, |header| header.revision()),
            version: status.version().to_owned(),
            db_bytes: status.db_size(),
            db_bytes_in_use: status.raft_used_db_size(),
            alarms: [Alarm::NoSpace, Alarm::Corrupt].into_iter().filter(is_raised).collect(),
            members,
            holds_kubernetes: data?.is_some(),
        })
    }

    /// A key's value as this member has it, which needs no quorum.
    pub async fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        let options = GetOptions::new().with_serializable();
        let read = self.within(READ_DEADLINE, self.client.clone().get(key, Some(options))).await?;
        Ok(read.kvs().first().map(|pair| pair.value().to_vec()))
    }

    /// Calls `visit` with each key under a prefix that ends in `/`, and its value.
    pub async fn scan(&self, prefix: &str, mut visit: impl FnMut(&[u8], &[u8])) -> Result<()> {
        let mut client = self.client.kv_client().max_decoding_message_size(usize::MAX);
        let end = format!("{}0", prefix.trim_end_matches('/'));
        let mut start = prefix.as_bytes().to_vec();
        loop {
            let options = GetOptions::new().with_range(end.as_str()).with_limit(SCANNED_AT_ONCE);
            let page = self.within(SLOW_DEADLINE, client.get(start, Some(options))).await?;
            page.kvs().iter().for_each(|pair| visit(pair.key(), pair.value()));
            let Some(last) = page.kvs().last().filter(|_| page.more()) else { return Ok(()) };
            start = [last.key(), b"\0"].concat();
        }
    }

    pub async fn delete(&self, _: &Permit, key: &str) -> Result<()> {
        self.within(SLOW_DEADLINE, self.client.clone().delete(key, None)).await.map(drop)
    }

    /// Drops the history before `revision`. If it is gone already, there is nothing to do.
    pub async fn compact(&self, _: &Permit, revision: i64, deadline: Duration) -> Result<()> {
        let options = CompactionOptions::new().with_physical();
        let compact = async {
            match self.client.clone().compact(revision, Some(options)).await {
                Err(error) if is_compacted(&error) => Ok(()),
                result => result.map(drop),
            }
        };
        self.within(deadline, compact).await
    }

    /// The member answers nobody until this is done.
    pub async fn defragment(&self, _: &Permit, deadline: Duration) -> Result<()> {
        self.within(deadline, self.client.clone().defragment()).await.map(drop)
    }

    /// Disarms this alarm, whichever members raised it.
    pub async fn disarm(&self, _: &Permit, alarm: Alarm) -> Result<()> {
        let kind = if alarm == Alarm::NoSpace { AlarmType::Nospace } else { AlarmType::Corrupt };
        let mut client = self.client.clone();
        for raised in self.within(SLOW_DEADLINE, client.alarm(AlarmAction::Get, kind, None)).await?.alarms() {
            let mut options = AlarmOptions::new();
            options.with_member(raised.member_id());
            self.within(SLOW_DEADLINE, client.alarm(AlarmAction::Deactivate, kind, Some(options))).await?;
        }
        Ok(())
    }

    /// A linearizable read, which only a member of a quorum can answer. Gives the revision.
    pub async fn prove_quorum(&self) -> Result<i64> {
        let read = self.within(READ_DEADLINE, self.client.clone().get("health", None)).await?;
        Ok(read.header().map_or(0, |header| header.revision()))
    }

    /// The hash of the keys up to `revision`, and the compaction that it starts from.
    pub async fn hash(&self, revision: i64) -> Result<(u32, i64)> {
        let hash = self.within(3 * SLOW_DEADLINE, self.client.clone().hash_kv(revision)).await?;
        Ok((hash.hash(), hash.compact_version()))
    }

    /// `report` gets the bytes received so far, and the total.
    pub async fn snapshot(&self, sink: &mut impl std::io::Write, report: impl Fn(u64, u64)) -> Result<()> {
        let mut received = 0;
        let mut stream = self.within(SLOW_DEADLINE, self.client.clone().snapshot()).await?;
        while let Some(part) = self.within(SLOW_DEADLINE, stream.message()).await? {
            received += part.blob().len() as u64;
            report(received, received.saturating_add(part.remaining_bytes()));
            sink.write_all(part.blob()).map_err(|error| Fault::new(format!("cannot store the snapshot: {error}")))?;
        }
        Ok(())
    }

    /// Only the leader accepts this.
    pub async fn move_leader(&self, _: &Permit, to: Id) -> Result<()> {
        self.within(SLOW_DEADLINE, self.client.clone().move_leader(to.0)).await.map(drop)
    }

    pub async fn remove_member(&self, _: &Permit, id: Id) -> Result<()> {
        self.within(SLOW_DEADLINE, self.client.clone().member_remove(id.0)).await.map(drop)
    }

    pub async fn add_learner(&self, _: &Permit, peer_url: &str) -> Result<()> {
        let options = MemberAddOptions::new().with_is_learner();
        self.within(SLOW_DEADLINE, self.client.clone().member_add([peer_url], Some(options))).await.map(drop)
    }

    pub async fn set_peer_urls(&self, _: &Permit, id: Id, peer_urls: &[String]) -> Result<()> {
        self.within(SLOW_DEADLINE, self.client.clone().member_update(id.0, peer_urls)).await.map(drop)
    }

    pub async fn promote(&self, _: &Permit, id: Id) -> Result<()> {
        self.within(SLOW_DEADLINE, self.client.clone().member_promote(id.0)).await.map(drop)
    }
}

/// etcd gives a future revision the same gRPC code, so only its text tells the two apart.
fn is_compacted(error: &etcd_client::Error) -> bool {
    matches!(error, etcd_client::Error::GRpcStatus(status) if status.message().ends_with("has been compacted"))
}

fn member(member: &etcd_client::Member) -> Member {
    Member {
        id: Id(member.id()),
        name: member.name().to_owned(),
        peer_urls: member.peer_urls().to_vec(),
        learner: member.is_learner(),
    }
}
