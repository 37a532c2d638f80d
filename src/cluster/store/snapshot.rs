//! What a snapshot file holds, and whether it is whole.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::io::{Read, SeekFrom};
use std::ops::ControlFlow;

use prost::Message;
use ring::digest;

use super::KUBE_SYSTEM_KEY;
use super::bolt::{Database, Order, Source};
use super::stored_file::{Content, StoredFile};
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

/// The `kubernetesVersion` in the stored ConfigMap kubeadm-config.
fn kubernetes_version(object: &[u8]) -> Option<String> {
    let pattern = regex::bytes::Regex::new(r"kubernetesVersion: (v[0-9]+\.[0-9]+\.[0-9][0-9A-Za-z.+-]*)").ok()?;
    Some(String::from_utf8_lossy(&pattern.captures(object)?[1]).into_owned())
}

struct LocalFile(RefCell<Box<dyn Content>>, u64);

impl Source for LocalFile {
    fn length(&self) -> u64 {
        self.1
    }

    async fn read(&self, offset: u64, length: u64) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length as usize];
        let mut content = self.0.borrow_mut();
        let read = content.seek(SeekFrom::Start(offset)).and_then(|_| content.read_exact(&mut bytes));
        read.map(|()| bytes).map_err(|error| Fault::new(error.to_string()))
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
    pub async fn read(file: &StoredFile) -> Result<Self> {
        let (mut content, length) = file.content()?;
        let sha256 = verify(&mut content, length).map_err(|error| file.fault(&error))?;
        let scan = async {
            let database = Database::open(LocalFile(RefCell::new(content), length)).await?;
            let sha256 = sha256.ok_or_else(|| match length % 512 {
                0 => Fault::new("it has no checksum, so it is truncated or a raw copy of `member/snap/db`"),
                32 => Fault::new("its checksum does not match"),
                _ => Fault::new("it is truncated"),
            })?;
            Self { location: file.name.clone(), sha256, status: super::summarise(&database).await?, ..Self::default() }
                .scan(&database)
                .await
        };
        scan.await.map_err(|fault: Fault| {
            fault
                .within(format!("the snapshot {} cannot be used", file.name))
                .hint("use the directory of a backup, or a complete, uncompressed file from `etcdctl snapshot save`")
        })
    }

    async fn scan(mut self, database: &Database<LocalFile>) -> Result<Self> {
        // Hashes stand for the keys, of which there may be millions.
        let mut live = HashSet::<u64>::new();
        let hasher = RandomState::new();
        let mut needed = HashMap::<String, Vec<u8>>::new();
        let each = |revision: &[u8], record: &[u8]| {
            let KeyValue { key, value } = KeyValue::decode(record).unwrap_or_default();
            let key = String::from_utf8_lossy(&key).into_owned();
            if key.contains(NODE_LEASES) {
                self.taken = self.taken.max(renewed_at(&value));
            }
            if revision.len() == TOMBSTONE_LENGTH || key.is_empty() {
                live.remove(&hasher.hash_one(&key));
                needed.remove(&key);
            } else {
                live.insert(hasher.hash_one(&key));
                if CA_KEYS.iter().chain([&KUBE_SYSTEM_KEY, &KUBEADM_KEY]).any(|end| key.ends_with(end)) {
                    needed.insert(key, value);
                }
            }
            ControlFlow::Continue(())
        };
        database.visit("key", Order::Ascending, each).await?;
        // The shortest key wins, as a custom resource's key may end the same way.
        let value = |end: &str| {
            needed.iter().filter(|(key, _)| key.ends_with(end)).min_by_key(|(key, _)| key.len()).map(|(_, value)| value)
        };
        self.status.holds_kubernetes = value(KUBEADM_KEY).is_some();
        self.kubernetes = value(KUBEADM_KEY).and_then(|object| kubernetes_version(object));
        self.kube_system_uid = value(KUBE_SYSTEM_KEY).and_then(|object| super::uid_in(object));
        self.ca_pins = CA_KEYS.into_iter().filter_map(value).flat_map(|object| pins_in(object)).collect();
        let alarm = |_: &[u8], _: &[u8]| {
            self.has_alarm = true;
            ControlFlow::Break(())
        };
        database.visit("alarm", Order::Ascending, alarm).await?;
        Ok(Self { keys: live.len(), etcd: etcd_version(database).await?, ..self })
    }
}
