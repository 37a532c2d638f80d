//! The members that a running member's database names. Up to 3.5, etcd writes that list but goes by another.

use std::ops::ControlFlow;

use super::StoredMember;
use super::bolt::{Database, Order, Source};
use super::member::RemoteFile;
use crate::formats::sections::from_base64;
use crate::model::etcd::{Id, Member};
use crate::model::fault::{Fault, FaultKind, Result};
use crate::shell::script;
use crate::transport::host::Host;

const TRIES: usize = 10;

/// A file that is being written, with the parts that change most read at one moment.
struct LiveFile<'a> {
    parts: Vec<(u64, Vec<u8>)>,
    rest: RemoteFile<'a>,
}

impl Source for LiveFile<'_> {
    fn length(&self) -> u64 {
        self.rest.length
    }

    async fn read(&self, offset: u64, length: u64) -> Result<Vec<u8>> {
        match self.parts.iter().find(|(start, bytes)| *start == offset && bytes.len() as u64 == length) {
            Some((_, bytes)) => Ok(bytes.clone()),
            None => self.rest.read(offset, length).await,
        }
    }
}

async fn members(database: &Database<impl Source>) -> Result<Vec<Member>> {
    let mut records = Vec::new();
    let keep = |_: &[u8], json: &[u8]| {
        records.push(serde_json::from_slice::<StoredMember>(json));
        ControlFlow::Continue(())
    };
    database.visit("members", Order::Ascending, keep).await?;
    let mut members = Vec::new();
    for record in records {
        let stored = record.map_err(|error| Fault::new(format!("a member's record cannot be read: {error}")))?;
        members.push(Member {
            id: Id(stored.id),
            name: stored.name,
            peer_urls: stored.peer_urls,
            learner: stored.is_learner,
        });
    }
    // A page that has gone to other data looks like a root without this bucket.
    if members.is_empty() { Err(Fault::new("the database has no member list")) } else { Ok(members) }
}

async fn read_once(host: &Host, path: &str) -> Result<Vec<Member>> {
    let sections = host.sections(script!("scripts/roots.sh", DATABASE = path)).await?;
    let length = sections.get("length").and_then(|length| length.trim().parse().ok());
    let length = length.ok_or_else(|| Fault::new("the size of the file is unknown"))?;
    let parts = sections.iter().filter_map(|(offset, text)| Some((offset.parse().ok()?, from_base64(text)))).collect();
    let file = LiveFile { parts, rest: RemoteFile { host, path: path.to_owned(), length } };
    members(&Database::open(file).await?).await
}

/// `data_dir` is a path on the host.
pub async fn read(host: &Host, data_dir: &str) -> Result<Vec<Member>> {
    let path = format!("{data_dir}/member/snap/db");
    let mut read = read_once(host, &path).await;
    for _ in 1..TRIES {
        if !read.as_ref().is_err_and(|fault| fault.kind == FaultKind::Failed) {
            break;
        }
        read = read_once(host, &path).await;
    }
    read.map_err(|fault| fault.within(format!("the members in {}:{path} cannot be read", host.name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_database_names_its_members_and_one_without_any_is_not_believed() {
        let sample = include_bytes!("../../../tests/fixtures/v1/backup/snapshot.db");
        let read = |bytes: &[u8]| futures::executor::block_on(async { members(&Database::open(bytes).await?).await });
        assert!(read(sample).unwrap().iter().all(|member| !member.peer_urls.is_empty()));
        let renamed = regex::bytes::Regex::new("members").unwrap().replace_all(sample, &b"memberz"[..]);
        assert_eq!(read(&renamed).unwrap_err().message, "the database has no member list");
    }
}
