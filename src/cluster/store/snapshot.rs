//! What a snapshot file holds, and whether it is whole.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::ops::ControlFlow;
use std::os::unix::fs::FileExt;
use std::path::Path;

use prost::Message;
use ring::digest;

use super::bolt::{Database, Order, Source};
use super::{KUBE_SYSTEM_KEY, backup};
use crate::formats::certificate::key_pins;
use crate::formats::snapshot::Snapshot;
use crate::formats::version::Version;
use crate::layout::kubeadm::KUBEADM_KEY;
use crate::model::fault::{Fault, Result};

/// The ConfigMaps that hold the CA which the API servers trust. cluster-info may hold a foreign one.
const CA_KEYS: [&str; 2] =
    ["/configmaps/kube-system/kube-root-ca.crt", "/configmaps/kube-system/extension-apiserver-authentication"];
const NODE_LEASES: &str = "/leases/kube-node-lease/";
/// A revision's key has one byte more if it is a deletion.
const TOMBSTONE_LENGTH: usize = 18;

#[derive(Message)]
struct KeyValue {
    #[prost(bytes, tag = "1")]
    key: Vec<u8>,
    #[prost(bytes, tag = "5")]
    value: Vec<u8>,
}

/// Kubernetes' envelope has the object in field 2, and a Lease has its spec there.
#[derive(Message)]
struct Wrapper {
    #[prost(bytes, tag = "2")]
    inner: Vec<u8>,
}

#[derive(Message)]
struct LeaseSpec {
    #[prost(message, tag = "4")]
    renewed: Option<Time>,
}

#[derive(Message)]
struct Time {
    #[prost(int64, tag = "1")]
    seconds: i64,
}

fn renewed_at(lease: &[u8]) -> Option<jiff::Timestamp> {
    let object = Wrapper::decode(lease.strip_prefix(b"k8s\0")?).ok()?.inner;
    let spec = LeaseSpec::decode(&Wrapper::decode(&object[..]).ok()?.inner[..]).ok()?;
    jiff::Timestamp::from_second(spec.renewed?.seconds).ok()
}

fn pins_in(object: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(object).replace("\\n", "\n");
    let blocks = text.split("-----BEGIN CERTIFICATE-----").skip(1).filter_map(|rest| rest.split("-----").next());
    blocks.flat_map(|body| key_pins(&format!("-----BEGIN CERTIFICATE-----{body}-----END CERTIFICATE-----\n"))).collect()
}

struct LocalFile(File, u64);

impl Source for LocalFile {
    fn length(&self) -> u64 {
        self.1
    }

    async fn read(&self, offset: u64, length: u64) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length as usize];
        self.0.read_exact_at(&mut bytes, offset).map(|()| bytes).map_err(|error| Fault::new(error.to_string()))
    }
}

/// etcd ends a snapshot with the SHA-256 of the rest. If that fits, gives the hash of the whole file.
fn verify(mut snapshot: impl Read, length: u64) -> std::io::Result<Option<String>> {
    let Some(body) = length.checked_sub(32) else { return Ok(None) };
    let mut hash = digest::Context::new(&digest::SHA256);
    let mut buffer = vec![0; 1 << 16];
    let mut trailer = [0; 32];
    let mut body = snapshot.by_ref().take(body);
    while let read @ 1.. = body.read(&mut buffer)? {
        hash.update(&buffer[..read]);
    }
    snapshot.read_exact(&mut trailer)?;
    let fits = hash.clone().finish().as_ref() == trailer;
    hash.update(&trailer);
    Ok(fits.then(|| hex::encode(hash.finish())))
}

/// etcd does not start if either of these is later than itself. The second exists from 3.6.
async fn etcd_version(database: &Database<LocalFile>) -> Result<Option<Version>> {
    let mut latest = None;
    for (bucket, key) in [("cluster", "clusterVersion"), ("meta", "storageVersion")] {
        let each = |name: &[u8], value: &[u8]| {
            if name == key.as_bytes() {
                latest = Version::find_minor(&String::from_utf8_lossy(value)).max(latest);
            }
            ControlFlow::Continue(())
        };
        database.visit(bucket, Order::Ascending, each).await?;
    }
    Ok(latest)
}

impl Snapshot {
    /// Opens a snapshot file, or a backup's directory.
    pub async fn open(path: &Path) -> Result<Self> {
        let path = std::path::absolute(path).map_err(|error| Fault::io("read", path, &error))?;
        if !path.is_dir() {
            return Self::read(&path).await;
        }
        let record = backup::Record::read(&path)?;
        let mut snapshot = Self::read(&path.join(backup::SNAPSHOT)).await?;
        if record.sha256 != snapshot.sha256 {
            return Err(Fault::new(format!("{} is not the file that this backup recorded", snapshot.path.display()))
                .hint(
                    "use another backup; or, if you replaced the file on purpose, pass the file instead of its \
                     directory",
                ));
        }
        // Where ConfigMaps are encrypted, only the record tells the CA.
        if snapshot.ca_pins.is_empty() {
            snapshot.ca_pins.push(record.ca);
        }
        Ok(snapshot)
    }

    async fn read(path: &Path) -> Result<Self> {
        let unreadable = |error| Fault::io("read", path, &error);
        let file = File::open(path).map_err(unreadable)?;
        let length = file.metadata().map_err(unreadable)?.len();
        let sha256 = verify(&file, length).map_err(unreadable)?;
        let scan = async {
            let database = Database::open(LocalFile(file, length)).await?;
            let sha256 = sha256.ok_or_else(|| match length % 512 {
                0 => Fault::new("it has no checksum, so it is truncated or a raw copy of `member/snap/db`"),
                32 => Fault::new("its checksum does not match"),
                _ => Fault::new("it is truncated"),
            })?;
            Self { path: path.to_owned(), sha256, status: super::summarise(&database).await?, ..Self::default() }
                .scan(&database)
                .await
        };
        scan.await.map_err(|fault: Fault| {
            fault
                .within(format!("the snapshot {} cannot be used", path.display()))
                .hint("use a complete, uncompressed file from etcd-backup or `etcdctl snapshot save`")
        })
    }

    async fn scan(mut self, database: &Database<LocalFile>) -> Result<Self> {
        // Each live key, with its value where that is needed.
        let mut live = HashMap::<String, Vec<u8>>::new();
        let each = |revision: &[u8], record: &[u8]| {
            let KeyValue { key, value } = KeyValue::decode(record).unwrap_or_default();
            let key = String::from_utf8_lossy(&key).into_owned();
            if key.contains(NODE_LEASES) {
                self.taken = self.taken.max(renewed_at(&value));
            }
            if revision.len() == TOMBSTONE_LENGTH || key.is_empty() {
                live.remove(&key);
            } else {
                let is_needed = CA_KEYS.iter().chain([&KUBE_SYSTEM_KEY]).any(|end| key.ends_with(end));
                live.insert(key, if is_needed { value } else { Vec::new() });
            }
            ControlFlow::Continue(())
        };
        database.visit("key", Order::Ascending, each).await?;
        // The shortest key wins, as a custom resource's key may end the same way.
        let value = |end: &str| {
            live.iter().filter(|(key, _)| key.ends_with(end)).min_by_key(|(key, _)| key.len()).map(|(_, value)| value)
        };
        self.status.holds_kubernetes = value(KUBEADM_KEY).is_some();
        self.kube_system_uid = value(KUBE_SYSTEM_KEY).and_then(|object| super::uid_in(object));
        self.ca_pins = CA_KEYS.into_iter().filter_map(value).flat_map(|object| pins_in(object)).collect();
        Ok(Self { keys: live.len(), etcd: etcd_version(database).await?, ..self })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_snapshot_tells_the_version_that_wrote_it() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/v1/backup/snapshot.db");
        let snapshot = futures::executor::block_on(Snapshot::open(path.as_ref())).unwrap();
        assert_eq!(snapshot.etcd, Some(Version::minor(3, 5)));
    }
}
