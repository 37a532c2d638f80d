//! What a member's data directory says of it.

use prost::Message;

use super::bolt::{Database, Source};
use crate::formats::sections::from_base64;
use crate::layout::kubeadm;
use crate::model::etcd::{Id, Status};
use crate::model::fault::{Fault, Result};
use crate::shell::{one_liner, script};
use crate::transport::host::Host;

/// In base64, this stays below the limit on a command's output.
const CHUNK: u64 = 512 << 10;
const METADATA_RECORD: i64 = 1;

#[derive(Message)]
struct LogRecord {
    #[prost(int64, tag = "1")]
    kind: i64,
    #[prost(bytes, tag = "3")]
    data: Vec<u8>,
}

#[derive(Message)]
struct LogMetadata {
    #[prost(uint64, tag = "1")]
    member: u64,
    #[prost(uint64, tag = "2")]
    cluster: u64,
}

/// Every log file starts with a checksum record and then the IDs. A frame's last byte tells its padding.
fn metadata(mut log: &[u8]) -> Option<LogMetadata> {
    loop {
        let (frame, rest) = log.split_first_chunk::<8>()?;
        let length = usize::try_from(u64::from_le_bytes(*frame) << 8 >> 8).ok()?;
        let record = LogRecord::decode(rest.get(..length)?).ok()?;
        if record.kind == METADATA_RECORD {
            return LogMetadata::decode(&record.data[..]).ok();
        }
        log = rest.get(length + usize::from(frame[7] & 7)..)?;
    }
}

pub struct RemoteFile<'a> {
    pub host: &'a Host,
    pub path: String,
    pub length: u64,
}

impl Source for RemoteFile<'_> {
    fn length(&self) -> u64 {
        self.length
    }

    async fn read(&self, offset: u64, length: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for start in (0..length).step_by(CHUNK as usize) {
            let read = one_liner!(
                r#"tail -c "+$FIRST" "$FILE" | head -c "$LENGTH" | base64"#,
                FILE = self.path,
                FIRST = offset + start + 1,
                LENGTH = CHUNK.min(length - start)
            );
            let read = self.host.inspect(read).await?;
            bytes.extend(from_base64(&read.ok("reading the database")?));
        }
        if bytes.len() as u64 == length { Ok(bytes) } else { Err(Fault::new("a part of the database cannot be read")) }
    }
}

/// Whether the database holds this text anywhere.
pub async fn mentions(host: &Host, data_dir: &str, text: &str) -> Result<bool> {
    let search = one_liner!(r#"grep -qF -- "$TEXT" "$DATA/member/snap/db""#, DATA = data_dir, TEXT = text);
    match host.inspect(search).await? {
        found if found.rc <= 1 => Ok(found.rc == 0),
        failed => Err(failed.fault("searching the database")),
    }
}

/// What the member would report, with no leader and no term. `None` if it has no log, for etcd then starts afresh.
pub async fn read(host: &Host, data_dir: &str) -> Result<Option<Status>> {
    let sections = host.sections(script!("scripts/member.sh", DATA = data_dir)).await?;
    let Some(log) = sections.get("log") else { return Ok(None) };
    let read = async {
        let ids = metadata(&from_base64(log)).ok_or_else(|| Fault::new("its write-ahead log is damaged"))?;
        let length = sections.get("length").and_then(|length| length.trim().parse().ok());
        let length = length.ok_or_else(|| Fault::new("its database is missing"))?;
        let database = Database::open(RemoteFile { host, path: format!("{data_dir}/member/snap/db"), length }).await?;
        let (status, holds_kubernetes) =
            futures::try_join!(super::summarise(&database), mentions(host, data_dir, kubeadm::KUBEADM_KEY))?;
        Ok(Some(Status { cluster: Id(ids.cluster), member: Id(ids.member), holds_kubernetes, ..status }))
    };
    read.await.map_err(|fault: Fault| fault.within(format!("{}:{data_dir}/member", host.name)))
}
