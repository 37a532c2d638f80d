//! etcd's files, read without etcd: a member that restarts without quorum never answers, and hosts have no etcd tools.

pub mod backup;
pub mod bolt;
pub mod member;
pub mod roster;
pub mod snapshot;
pub mod stored_file;

use std::ops::ControlFlow;

use serde::Deserialize;

use crate::model::etcd::{Id, Member, Status};
use crate::model::fault::Result;
use bolt::{Database, Order, Source};

pub const KUBE_SYSTEM_KEY: &str = "/namespaces/kube-system";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StoredMember {
    id: u64,
    #[serde(default)]
    name: String,
    #[serde(rename = "peerURLs")]
    peer_urls: Vec<String>,
    #[serde(default)]
    is_learner: bool,
}

/// Indexes and revisions start with a big-endian number.
fn leading_number(bytes: &[u8]) -> u64 {
    bytes.first_chunk().map_or(0, |number| u64::from_be_bytes(*number))
}

/// The members, the last applied index and the revision.
pub async fn summarise(database: &Database<impl Source>) -> Result<Status> {
    let mut status = Status::default();
    let mut revision = 0;
    let member = |_: &[u8], json: &[u8]| {
        status.members.extend(serde_json::from_slice(json).ok().map(|stored: StoredMember| Member {
            id: Id(stored.id),
            name: stored.name,
            peer_urls: stored.peer_urls,
            // Up to 3.5.19 a promotion never reaches the file, and kubeadm joins every member as a learner.
            learner: false,
        }));
        ControlFlow::Continue(())
    };
    database.visit("members", Order::Ascending, member).await?;
    let setting = |name: &[u8], value: &[u8]| {
        match name {
            b"consistent_index" => status.raft_index = leading_number(value),
            // A compaction may have dropped the latest revision's own record.
            b"finishedCompactRev" | b"scheduledCompactRev" => revision = revision.max(leading_number(value)),
            _ => {}
        }
        ControlFlow::Continue(())
    };
    database.visit("meta", Order::Ascending, setting).await?;
    let latest = |key: &[u8], _: &[u8]| {
        revision = revision.max(leading_number(key));
        ControlFlow::Break(())
    };
    database.visit("key", Order::Descending, latest).await?;
    let signed = |number: u64| i64::try_from(number).unwrap_or(i64::MAX);
    Ok(Status { revision: signed(revision), db_bytes: signed(database.length()), ..status })
}

/// The UID in a stored object. In protobuf and in JSON alike, nothing before it looks like one.
pub fn uid_in(object: &[u8]) -> Option<String> {
    let pattern = regex::bytes::Regex::new("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}").ok()?;
    Some(String::from_utf8_lossy(pattern.find(object)?.as_bytes()).into_owned())
}
