//! What an action is given: a `Reader` to look, and a `Writer`, which planning never has, to change.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::io::AsyncRead;
use tokio_util::io::InspectReader;

use crate::cluster::store::backup::Backup;
use crate::cluster::{Cluster, lists};
use crate::layout::facts::host::HostFacts;
use crate::model::Value;
use crate::model::activity::Activity;
use crate::model::duration::HumanDuration;
use crate::model::fault::{Fault, FaultKind, Result};
use crate::model::name::HostName;
use crate::model::request::Request;
use crate::shell::Script;
use crate::transport::Permit;
use crate::transport::host::{Command, Host};
use crate::transport::job::JobId;
use crate::transport::kube::{Reply, Write};
use crate::transport::ssh::shell::Exit;

const POLL_INTERVAL: Duration = Duration::from_millis(250);

pub struct Reader<'a> {
    pub cluster: &'a Cluster,
    /// Set only for an action that works on a host.
    pub host: Option<Arc<Host>>,
    /// The one of the step's `hosts` that this task is for, whatever the action.
    pub step_host: Option<HostName>,
    pub request: &'a Request,
    /// Whether commands on the host run as root.
    pub root: bool,
    pub report: &'a dyn Fn(Activity<'_>),
    /// Whether the operator has asked to see commands' output.
    pub shows_output: bool,
}

pub struct Writer<'a> {
    pub reader: Reader<'a>,
    pub permit: &'a Permit,
    /// An action may run one job a try, which is how a rollback knows what to wait for.
    pub job: JobId,
    /// The same for every try and undo of this task.
    pub task: String,
    /// The run's directory for secret files on the operator's machine.
    pub private_dir: &'a Path,
    /// Where the run's snapshots of etcd go. That is not in its directory, which colleagues copy.
    pub snapshot_dir: &'a Path,
}

impl Reader<'_> {
    pub fn host(&self) -> Result<&Host> {
        self.host.as_deref().ok_or_else(|| Fault::new("this action needs `hosts`").hint("add `hosts` to the step"))
    }

    /// Tells the operator what is going on.
    pub fn say(&self, text: &str) {
        (self.report)(Activity::Status(text));
    }

    /// `source`, with a progress bar for as long as it is read.
    pub fn with_progress(
        &self,
        what: &str,
        total_bytes: u64,
        source: impl AsyncRead + Unpin,
    ) -> impl AsyncRead + Unpin {
        let mut done_bytes = 0;
        InspectReader::new(source, move |bytes| {
            done_bytes += bytes.len() as u64;
            (self.report)(Activity::Transfer { what, done_bytes, total_bytes });
        })
    }

    /// `identity` is the file of a private key.
    pub async fn backup(&self, location: &str, identity: Option<&str>) -> Result<Arc<Backup>> {
        let what = &format!("downloading {location}");
        let report = |done_bytes, total_bytes| (self.report)(Activity::Transfer { what, done_bytes, total_bytes });
        self.cluster.backup(location, identity, report).await
    }

    /// The step's `timeout`, or the action's usual one.
    pub fn timeout(&self, usual_seconds: u64) -> HumanDuration {
        self.request.timeout.unwrap_or(HumanDuration::seconds(usual_seconds))
    }

    pub async fn facts(&self) -> Result<Arc<HostFacts>> {
        self.cluster.facts(&self.host()?.name).await
    }

    /// Gives a script the step's rights and timeout, unless it has its own.
    pub fn for_step(&self, mut script: Script) -> Script {
        script.root.get_or_insert(self.root);
        script.timeout.get_or_insert(self.timeout(300));
        script
    }

    /// Runs a script that changes nothing on the step's host.
    pub async fn inspect(&self, script: Script) -> Result<Exit> {
        self.host()?.inspect(self.for_step(script)).await
    }

    /// Repeats `look` until it succeeds. Its faults say what is being waited for.
    pub async fn wait<T>(&self, usual_seconds: u64, look: impl AsyncFn() -> Result<T>) -> Result<T> {
        let limit = self.timeout(usual_seconds);
        let started = Instant::now();
        let mut said = String::new();
        loop {
            match look().await {
                Ok(found) => return Ok(found),
                Err(fault) if fault.kind == FaultKind::LinkLost || limit.0.is_zero() => return Err(fault),
                // Calls with short deadlines give up before a silent link is known to be lost.
                Err(fault) if self.cluster.fleet.is_cut_off() => return Err(fault.kind(FaultKind::LinkLost)),
                Err(fault) if started.elapsed() >= limit.0 => {
                    let hint = fault.hint.clone().unwrap_or("find the cause, or raise the step's `timeout`".to_owned());
                    return Err(Fault { message: format!("{} (waited {limit})", fault.message), ..fault }.hint(hint));
                }
                Err(fault) if fault.message != said => {
                    self.say(&format!("waiting up to {limit}: {fault}"));
                    said = fault.message;
                }
                Err(_) => {}
            }
            tokio::time::sleep(POLL_INTERVAL).await;
            lists::expire();
        }
    }
}

impl<'a> std::ops::Deref for Writer<'a> {
    type Target = Reader<'a>;

    fn deref(&self) -> &Reader<'a> {
        &self.reader
    }
}

impl Writer<'_> {
    /// Runs this try's one job on the step's host, and gives its output. The script may set files aside.
    pub async fn change(&self, doing: &str, script: Script) -> Result<String> {
        self.run_job(&self.command(script)?).await?.ok(doing)
    }

    /// The script as this task's job.
    pub fn command(&self, script: Script) -> Result<Command> {
        let task = format!("{}/{}", self.job.run, self.task);
        Ok(self.host()?.command(self.for_step(script), Some(&task)))
    }

    /// Whatever the job does, the host's facts are read again afterwards.
    pub async fn run_job(&self, command: &Command) -> Result<Exit> {
        let host = self.host()?;
        let exit = host.run_job(self.permit, &self.job, command).await;
        self.cluster.forget(&host.name).await;
        exit
    }

    pub async fn write(&self, path: &str, write: Write<'_>) -> Result<Reply> {
        self.cluster.ask(async |server| server.write(self.permit, path, write).await).await
    }

    /// Deletes an object. One that is gone, or that fails a precondition in `options`, counts as deleted.
    pub async fn delete(&self, path: &str, options: &Value) -> Result<()> {
        let reply = self.write(path, Write::Delete(options)).await?;
        if matches!(reply.status, 404 | 409) { Ok(()) } else { reply.ok().map(drop) }
    }
}

/// Turns a condition into the fault that a wait reports.
pub fn require(holds: bool, otherwise: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Fault::new(otherwise())) }
}
