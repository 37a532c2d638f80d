//! Reads a backup through an etcd and an API server of its own, on a control-plane node. They have no network, and end
//! with the connection.

use std::io::Cursor;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use super::contents::encryption_config;
use crate::cluster::api::SERVICE_NAME;
use crate::cluster::collect::{files, restore_tools};
use crate::cluster::store::backup::Backup;
use crate::decide::ca;
use crate::decide::etcd::restore_plan::snapshot_fault;
use crate::decide::etcd::restore_tool::{Place, RestoreTool};
use crate::decide::scratch::{ApiSettings, Room};
use crate::formats::certificate::Credentials;
use crate::formats::version::Version;
use crate::layout::facts::host::HostFacts;
use crate::model::Value;
use crate::model::digest::{random_word, sha256};
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::operations::context::{Reader, require};
use crate::operations::etcd_snapshot::to_send;
use crate::shell::{Script, script};
use crate::transport::kube::ApiServer;
use crate::transport::tls::Dialer;

/// Below the node ports and the kernel's own choices.
const PORTS: std::ops::Range<u16> = 20_000..29_000;
/// One page of large objects, over a slow link.
const LIST_DEADLINE: Duration = Duration::from_secs(300);
const HEARTBEAT: Duration = Duration::from_secs(1);

pub struct Scratch {
    backup: Arc<Backup>,
    pub host: HostName,
    facts: Arc<HostFacts>,
    room: Room,
    pub api: ApiSettings,
    /// Whether the encryption configuration is the host's, as the backup has no files.
    pub borrows_keys: bool,
    /// The host whose member's programs are used, where its etcd is, and the tool that restores.
    programs: (HostName, Place, RestoreTool),
}

/// Two clusters can share a CA, so the UID of kube-system counts too while the API is up.
async fn require_own(cx: &Reader<'_>, backup: &Backup, ca: &str) -> Result<()> {
    let snapshot = &backup.snapshot;
    let hosts = cx.cluster.reachable(cx.cluster.control_hosts()).await;
    Fault::all(snapshot_fault(snapshot, &ca::lineage(ca, hosts.iter().map(|(_, facts)| &**facts))))?;
    let live = cx.cluster.get::<Value>("/api/v1/namespaces/kube-system").await.ok().flatten().unwrap_or_default();
    match (snapshot.kube_system_uid.as_deref(), live["metadata"]["uid"].as_str()) {
        (Some(saved), Some(live)) if saved != live => Err(Fault::new(format!(
            "{} is from another cluster: its kube-system UID is {saved}, but this cluster's is {live}",
            backup.location
        ))
        .hint("use a backup of this cluster")),
        _ => Ok(()),
    }
}

/// The first that has room, so that a run takes the host that its plan has named.
async fn choose_host(
    cx: &Reader<'_>,
    candidates: Vec<(HostName, Arc<HostFacts>)>,
    snapshot_bytes: i64,
) -> Result<(HostName, Arc<HostFacts>, Room)> {
    // Runs that start together must not take the same port.
    let first_port = PORTS.start + (std::process::id() % PORTS.len() as u32) as u16;
    let look = async |(host, facts): (HostName, Arc<HostFacts>)| {
        let sections =
            cx.cluster.fleet.host(&host)?.sections(script!("scripts/room.sh", FIRST_PORT = first_port)).await?;
        let room = Room::parse(&sections);
        Fault::all(room.faults(&host, snapshot_bytes)).map(|()| (host, facts, room))
    };
    let (fit, unfit): (Vec<_>, Vec<_>) =
        join_all(candidates.into_iter().map(look)).await.into_iter().partition(Result::is_ok);
    fit.into_iter().flatten().next().ok_or_else(|| {
        Fault::all(unfit.into_iter().filter_map(Result::err)).err().unwrap_or_else(|| {
            Fault::new("no control-plane node is reachable to read the backup on")
                .hint("give the cluster's inventory with -i; `runbook status` says what is down")
        })
    })
}

impl Scratch {
    /// Checks all that can be checked before anything starts. `etcdutl` is a file of the operator's.
    pub async fn prepare(
        cx: &Reader<'_>,
        backup: Arc<Backup>,
        wanted: Option<&HostName>,
        etcdutl: Option<&str>,
    ) -> Result<Self> {
        let reachable = cx.cluster.reachable(cx.cluster.control_hosts()).await;
        let ca = cx.cluster.trusted_ca(&Vec::from_iter(cx.cluster.control_hosts())).await.unwrap_or_default();
        let mut candidates = reachable.clone();
        candidates
            .retain(|(host, facts)| facts.api.is_some() && ca::holds(facts, &ca) && wanted.is_none_or(|it| it == host));
        if let Some(host) = wanted.filter(|_| candidates.is_empty()) {
            return Err(Fault::new(format!("{host} is not a reachable control-plane node")).hint("leave `host` out"));
        }
        let (host, facts, room) = choose_host(cx, candidates, backup.snapshot.status.db_bytes).await?;
        require_own(cx, &backup, &ca).await?;

        let members = reachable.iter().filter(|(_, facts)| facts.etcd.is_some());
        let (member_host, member) = members.min_by_key(|(other, _)| *other != host).ok_or_else(|| {
            Fault::new("no etcd member's host is reachable, so there is no etcd to read the backup with")
                .hint("`runbook status` says what is down")
        })?;
        let etcd = member.member(member_host)?;
        if let Some((written, own)) = backup.snapshot.etcd.zip(Version::find_minor(&etcd.version)) {
            require(written <= own, || {
                format!("the backup is from etcd {written}, and {member_host} has etcd {own}, which cannot read it")
            })
            .map_err(|fault| fault.hint("use an older backup, or upgrade etcd first"))?;
        }
        let tool = restore_tools::choose(cx.cluster, member_host, member, etcdutl).await?;
        let place = match &etcd.image {
            Some(image) => Place::Image { client: String::new(), reference: image.clone() },
            None => Place::Directory(member.service().map(|it| it.directory()).unwrap_or_default().to_owned()),
        };

        let live_manifest = facts.api.as_ref().map_or("", |api| &api.manifest);
        let mut api =
            ApiSettings::choose(&backup.host_files().await?, live_manifest, backup.snapshot.kubernetes.as_deref());
        let live_keys = encryption_config(&facts).filter(|_| backup.record.is_none());
        if let Some(path) = &live_keys {
            api.encryption = cx.cluster.fleet.host(&host)?.read(path).await?;
        }
        let programs = (member_host.clone(), place, tool);
        Ok(Self { backup, host, facts, room, api, borrows_keys: live_keys.is_some(), programs })
    }

    /// Gives the place as the script takes it. What the host cannot get by itself is added to `uploads`.
    async fn source(
        &self,
        cx: &Reader<'_>,
        place: &Place,
        names: &[&'static str],
        uploads: &mut Vec<(&'static str, Vec<u8>)>,
    ) -> Result<String> {
        let (owner, ..) = &self.programs;
        let directory = match place {
            Place::Image { reference, .. } => return Ok(reference.clone()),
            Place::Directory(directory) if *owner == self.host => return Ok(directory.clone()),
            Place::Directory(directory) => directory,
        };
        for name in names {
            let path = format!("{directory}/{name}");
            if let Some(hash) = files::hashes(cx.cluster, owner, &[&path]).await?.get(&path) {
                uploads.push((name, cx.cluster.fleet.host(owner)?.download(&path, hash).await?));
                break;
            }
        }
        Ok(String::new())
    }

    /// The script, and what it reads before the snapshot.
    async fn script(&self, cx: &Reader<'_>, credentials: &Credentials) -> Result<(Script, Vec<u8>)> {
        let (_, etcd, tool) = &self.programs;
        let mut uploads = Vec::new();
        let etcd_source = self.source(cx, etcd, &["etcd"], &mut uploads).await?;
        if self.backup.snapshot.has_alarm {
            self.source(cx, etcd, &["etcdctl"], &mut uploads).await?;
        }
        let tool_source = match tool {
            RestoreTool::Own(place) | RestoreTool::Other(place) => {
                self.source(cx, place, &["etcdutl", "etcdctl"], &mut uploads).await?
            }
            RestoreTool::Upload(path) => {
                uploads.push(("etcdutl", restore_tools::read_program(path)?));
                String::new()
            }
        };
        let mut list: String =
            uploads.iter().map(|(name, bytes)| format!("{name} {} {}\n", bytes.len(), sha256(bytes))).collect();
        list += &format!("snapshot.db {} {}", self.backup.snapshot.status.db_bytes, self.backup.snapshot.sha256);
        let script = script!(
            "scripts/scratch.sh" for self.facts,
            NAME = random_word(12),
            UPLOADS = list,
            HAS_ALARM = self.backup.snapshot.has_alarm,
            ETCD_SOURCE = etcd_source,
            TOOL_SOURCE = tool_source,
            API_IMAGE = self.api.image,
            API_FLAGS = self.api.flags.join("\n"),
            ENCRYPTION = self.api.encryption,
            CERTIFICATE = credentials.certificate,
            KEY = credentials.key,
            SERVE = include_str!("scripts/serve.sh"),
            LISTENER = self.room.listener,
            PROXY = self.room.proxy,
            PORT = self.room.port
        );
        Ok((script, uploads.into_iter().flat_map(|(_, bytes)| bytes).collect()))
    }

    /// Starts the servers, gives the API to `work`, and waits until all is removed again.
    pub async fn read<T>(&self, cx: &Reader<'_>, work: impl AsyncFnOnce(&ApiServer) -> Result<T>) -> Result<T> {
        let host = cx.cluster.fleet.host(&self.host)?;
        let credentials = throwaway_credentials()?;
        let (script, programs) = self.script(cx, &credentials).await?;
        let what = format!("uploading the snapshot to {}", self.host);
        let snapshot = to_send(cx, &self.backup.snapshot_file, &what)?;
        let (mut heartbeats, dots) = tokio::io::duplex(1);
        let input: Box<dyn AsyncRead + Unpin> = Box::new(Cursor::new(programs).chain(snapshot).chain(dots));
        let mut session = Box::pin(host.run_in_scratch_space(script, input));

        let to = ("127.0.0.1", self.room.port);
        let server = ApiServer::new(Dialer::new(host.clone(), to, SERVICE_NAME, &credentials, "http/1.1")?)
            .with_deadline(LIST_DEADLINE);
        let (uploaded, is_uploaded) = tokio::sync::oneshot::channel();
        let keep_alive = async {
            // The pipe holds one byte, so the second is taken only once the upload has ended.
            let _ = heartbeats.write_all(b"..").await.map(|()| uploaded.send(()));
            while heartbeats.write_all(b".").await.is_ok() {
                tokio::time::sleep(HEARTBEAT).await;
            }
            std::future::pending().await
        };
        let read = async {
            let _ = is_uploaded.await;
            let starting = |_| Fault::new(format!("the scratch etcd and API server on {} are starting", self.host));
            cx.wait(900, async || server.get("/livez").await.and_then(|reply| reply.ok()).map_err(starting)).await?;
            work(&server).await
        };
        let result = tokio::select! {
            result = Box::pin(read) => result,
            ended = &mut session => return Err(self.fault(ended?.stdout.trim())),
            never = keep_alive => never,
        };
        drop(heartbeats);
        let ended = session.await?;
        // If a server has died, that is why the work has failed.
        if ended.rc == 0 { result } else { Err(self.fault(ended.stdout.trim())) }
    }

    fn fault(&self, printed: &str) -> Fault {
        Fault::new(format!("the backup cannot be served on {}: {printed}", self.host))
            .hint("fix that, or choose another control-plane node with -e host=HOST")
    }
}

/// One certificate for the server and its only client, so that none of the cluster's own lets anybody in.
fn throwaway_credentials() -> Result<Credentials> {
    let made = rcgen::generate_simple_self_signed([SERVICE_NAME.to_owned()]);
    let made = made.map_err(|error| Fault::new(format!("cannot make a certificate: {error}")))?;
    Ok(Credentials { ca: made.cert.pem(), certificate: made.cert.pem(), key: made.signing_key.serialize_pem() })
}
