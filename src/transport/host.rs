//! One host: its connection, which is made again when it breaks, and its shells.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use russh::client::Msg;
use russh::{ChannelOpenFailure, ChannelStream};
use tokio::sync::Semaphore;

use super::local::{self, Workspace};
use super::lock_watch::LockWatch;
use super::ssh::route::Route;
use super::ssh::shell::{Elevation, Exit, OUTPUT_LIMIT, Printed, Shell, StartError};
use super::ssh::{self, SshSession, link_lost};
use crate::formats::address::Reach;
use crate::inventory::connection::Connection;
use crate::layout::search_path::extend_path;
use crate::model::digest::sha256;
use crate::model::duration::HumanDuration;
use crate::model::fault::{Fault, FaultKind, Result};
use crate::model::locked;
use crate::model::name::HostName;
use crate::model::shell::{quote, with_variables};

/// With as many idle shells of the other kind and a stream or two, this stays within sshd's default MaxSessions of 10.
const BUSY_SHELLS: usize = 4;
const LARGEST_DOWNLOAD: usize = 256 << 20;
const SHELL_PROGRAM: &str = "exec sh";

#[derive(Clone, Debug, Default)]
pub struct Command {
    pub script: String,
    pub root: bool,
    pub env: BTreeMap<String, String>,
    pub stdin: Option<String>,
    pub timeout: Option<HumanDuration>,
    /// Filled while it runs, if somebody watches.
    pub printed: Option<Arc<Mutex<Printed>>>,
}

impl Command {
    /// One of the product's own scripts: it runs as root, stops at its first error, and reads `variables`.
    pub fn script(script: &str, variables: &[(&str, &str)]) -> Self {
        let script = format!("set -eu\nexport LC_ALL=C\n{}", with_variables(variables, script));
        Self { script, root: true, timeout: Some(HumanDuration::seconds(120)), ..Self::default() }
    }

    pub fn with_root(self, root: bool) -> Self {
        Self { root, ..self }
    }

    pub fn timeout(self, timeout: HumanDuration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Shell code that runs `program` with this command's environment and input.
    pub(super) fn with_input(&self, program: &str) -> Result<String> {
        if self.script.contains('\0') || self.env.values().chain(&self.stdin).any(|text| text.contains('\0')) {
            return Err(
                Fault::new("a shell cannot be given a NUL byte").hint("encode the value, for example with base64")
            );
        }
        let exports: String =
            self.env.iter().map(|(name, value)| format!("export {name}={}; ", quote(value))).collect();
        Ok(match &self.stdin {
            Some(stdin) => format!("printf %s {} | ( {exports}{program} )", quote(stdin)),
            None => format!("( {exports}{program} ) </dev/null"),
        })
    }
}

/// Where a host's shells run.
enum Target {
    Ssh(Arc<Route>),
    Local(Workspace),
}

struct Link {
    /// `None` on this machine.
    session: Option<Arc<SshSession>>,
    /// Further connections, for an sshd that allows few sessions on each.
    more: Mutex<Vec<Arc<SshSession>>>,
    idle: Mutex<Vec<Shell>>,
    /// Whether the account is root without sudo.
    is_root: bool,
}

impl Link {
    fn is_closed(&self) -> bool {
        self.session.as_ref().is_some_and(|session| session.is_closed())
    }
}

enum LinkState {
    Untried,
    /// It never worked. This is remembered, so that a dead host costs one time-out a run.
    Refused(Fault),
    Made(Arc<Link>),
}

pub struct Host {
    pub name: HostName,
    pub connection: Connection,
    pub lock_watch: LockWatch,
    target: Target,
    client: Arc<ssh::Client>,
    link: tokio::sync::Mutex<LinkState>,
    busy: Semaphore,
    /// Held while sudo is first asked. A wrong password is tried once: more could lock the account.
    sudo_answer: tokio::sync::Mutex<Option<Result<()>>>,
    breaks: AtomicUsize,
}

impl Host {
    pub(super) fn new(connection: Connection, route: Route, client: Arc<ssh::Client>) -> Self {
        Self::at(HostName::new(&route.name), Target::Ssh(Arc::new(route)), connection, client)
    }

    pub(super) fn local(
        name: HostName,
        connection: Connection,
        workspace: Workspace,
        client: Arc<ssh::Client>,
    ) -> Self {
        let connection = Connection { state_dir: Some(workspace.state_dir.clone()), ..connection };
        Self::at(name, Target::Local(workspace), connection, client)
    }

    fn at(name: HostName, target: Target, connection: Connection, client: Arc<ssh::Client>) -> Self {
        let link = tokio::sync::Mutex::new(LinkState::Untried);
        let busy = Semaphore::new(BUSY_SHELLS);
        Self {
            name,
            connection,
            target,
            lock_watch: LockWatch::default(),
            client,
            link,
            busy,
            sudo_answer: Default::default(),
            breaks: AtomicUsize::new(0),
        }
    }

    /// `None` for this machine.
    pub fn route(&self) -> Option<&Arc<Route>> {
        if let Target::Ssh(route) = &self.target { Some(route) } else { None }
    }

    pub fn is_local(&self) -> bool {
        self.route().is_none()
    }

    /// Whether commands run as root unless their step says otherwise. `-b` is meant for the cluster's hosts.
    pub fn sudo_by_default(&self) -> bool {
        !self.is_local() && (self.connection.sudo || self.client.options.sudo)
    }

    fn with_path(&self, program: &str) -> String {
        format!("{}; {program}", extend_path(self.connection.bin_dir.as_deref()))
    }

    async fn link(&self) -> Result<Arc<Link>> {
        let mut state = self.link.lock().await;
        let had_worked = match &*state {
            LinkState::Made(link) if !link.is_closed() => return Ok(link.clone()),
            LinkState::Refused(fault) => return Err(fault.clone()),
            LinkState::Made(_) => true,
            LinkState::Untried => false,
        };
        self.breaks.fetch_add(usize::from(had_worked), Ordering::Relaxed);
        tracing::debug!(host = %self.name, "connecting");
        let made = async {
            let program = self.with_path(SHELL_PROGRAM);
            let mut session = None;
            let shell = match &self.target {
                Target::Ssh(route) => {
                    let session = session.insert(Arc::new(self.client.connect(route).await?));
                    Shell::start(session, Elevation::None, &program).await
                }
                Target::Local(workspace) => Shell::start_local(workspace, Elevation::None, &program).await,
            };
            let shell = shell.map_err(|error| error.into_fault().within(&self.name))?;
            Ok::<_, Fault>(Arc::new(Link {
                session,
                more: Mutex::default(),
                is_root: shell.is_root,
                idle: Mutex::new(vec![shell]),
            }))
        };
        match Box::pin(made).await {
            Ok(link) => {
                *state = LinkState::Made(link.clone());
                Ok(link)
            }
            Err(fault) if had_worked || fault.kind == FaultKind::LinkLost => Err(fault.kind(FaultKind::LinkLost)),
            Err(fault) => {
                *state = LinkState::Refused(fault.clone());
                Err(fault)
            }
        }
    }

    /// Whether a shell with these rights can be had. An idle one is proof enough.
    pub async fn reach_shell(&self, root: bool) -> Result<()> {
        let link = self.link().await?;
        if root && !locked(&link.idle).iter().any(|shell| shell.is_root) {
            self.exchange(":", true, 0, None).await?;
        }
        Ok(())
    }

    /// `None` if it never had a link, or is making one now.
    pub(super) fn link_is_open(&self) -> Option<bool> {
        match &*self.link.try_lock().ok()? {
            LinkState::Made(link) => Some(!link.is_closed()),
            LinkState::Untried | LinkState::Refused(_) => None,
        }
    }

    pub fn is_linked(&self) -> bool {
        self.link_is_open() == Some(true)
    }

    pub(super) fn has_refused(&self) -> bool {
        self.link
            .try_lock()
            .is_ok_and(|state| matches!(&*state, LinkState::Refused(it) if it.kind == FaultKind::Failed))
    }

    pub(super) fn breaks(&self) -> usize {
        self.breaks.load(Ordering::Relaxed)
    }

    /// Whether a link that once worked fails to answer now.
    pub(super) async fn is_unresponsive(&self) -> bool {
        let made = matches!(&*self.link.lock().await, LinkState::Made(_));
        made && !matches!(
            tokio::time::timeout(Duration::from_secs(5), self.exchange(":", false, 0, None)).await,
            Ok(Ok(_))
        )
    }

    async fn start_shell(&self, link: &Link, root: bool, program: &str) -> Result<Shell> {
        let program = &self.with_path(program);
        if !root || link.is_root {
            return self.start_on_any(link, Elevation::None, program).await.map_err(StartError::into_fault);
        }
        let answer = self.sudo_answer.lock().await;
        answer.clone().transpose()?;
        let first_question = answer.is_none().then_some(answer);
        let password = self.client.options.sudo_password.as_deref().or(self.connection.sudo_password.as_deref());
        let shell = self.start_on_any(link, Elevation::Sudo { password }, program).await;
        let mut answer = match first_question {
            Some(held) => held,
            None => self.sudo_answer.lock().await,
        };
        match &shell {
            Ok(_) if answer.is_none() => *answer = Some(Ok(())),
            Err(StartError::Sudo(fault)) => *answer = Some(Err(fault.clone())),
            _ => {}
        }
        shell.map_err(StartError::into_fault)
    }

    async fn start_on_any(&self, link: &Link, elevation: Elevation<'_>, program: &str) -> Result<Shell, StartError> {
        let route = match &self.target {
            Target::Ssh(route) => route,
            Target::Local(workspace) => return Shell::start_local(workspace, elevation, program).await,
        };
        let more = locked(&link.more).clone();
        for session in link.session.iter().chain(more.iter().filter(|session| !session.is_closed())) {
            match Shell::start(session, elevation, program).await {
                Err(StartError::NoSession) => {}
                started => return started,
            }
        }
        let session = Arc::new(self.client.connect(route).await.map_err(|it| it.kind(FaultKind::LinkLost))?);
        let shell = Shell::start(&session, elevation, program).await;
        if matches!(shell, Ok(_) | Err(StartError::NoSession)) {
            locked(&link.more).push(session);
        }
        shell
    }

    /// Sends shell code to an idle shell. `None` means that the deadline passed and the shell was killed.
    pub(super) async fn exchange(
        &self,
        code: &str,
        root: bool,
        limit: usize,
        deadline: Option<HumanDuration>,
    ) -> Result<Option<Exit>> {
        self.watched_exchange(code, root, limit, deadline, None).await
    }

    async fn watched_exchange(
        &self,
        code: &str,
        root: bool,
        limit: usize,
        deadline: Option<HumanDuration>,
        printed: Option<&Mutex<Printed>>,
    ) -> Result<Option<Exit>> {
        let link = self.link().await?;
        let named = |fault: Fault| fault.within(&self.name);
        let _permit = self.busy.acquire().await;
        let root = root || link.is_root;
        let idle = {
            let mut idle = locked(&link.idle);
            idle.iter().position(|shell| shell.is_root == root).map(|at| idle.swap_remove(at))
        };
        let mut shell = match idle {
            Some(shell) => shell,
            None => Box::pin(self.start_shell(&link, root, SHELL_PROGRAM)).await.map_err(named)?,
        };
        let group = shell.process_group;
        let Ok(exit) = tokio::time::timeout(
            deadline.map_or(Duration::MAX, |duration| duration.0),
            shell.run(code, limit, printed),
        )
        .await
        else {
            if let Some(group) = group {
                Box::pin(self.start_shell(&link, root, &format!("kill -s KILL -- -{group}"))).await.map_err(named)?;
            }
            return Ok(None);
        };
        let exit = exit.map_err(named)?;
        locked(&link.idle).push(shell);
        Ok(Some(exit))
    }

    /// Runs a command that, by its author's word, changes nothing.
    pub async fn probe(&self, command: &Command) -> Result<Exit> {
        tracing::trace!(host = %self.name, script = command.script, "probing");
        let code = command.with_input(&format!("eval {}", quote(&command.script)))?;
        let printed = command.printed.as_deref();
        self.watched_exchange(&code, command.root, OUTPUT_LIMIT, command.timeout, printed)
            .await?
            .ok_or_else(|| timed_out(command))
    }

    /// A file of any kind, which must have this hash.
    pub async fn download(&self, path: &str, hash: &str) -> Result<Vec<u8>> {
        // It starts only once the channel is set up and its input has ended.
        let program = self.dedicated(true, &format!("cat > /dev/null; cat -- {}", quote(path))).await?;
        let content = program.feed(tokio::io::empty(), LARGEST_DOWNLOAD).await?;
        Some(content).filter(|content| sha256(content) == hash).ok_or_else(|| {
            Fault::new(format!("{}: the download of {path} has the wrong checksum", self.name))
                .hint("copy it yourself, then resume")
        })
    }

    /// A script with a channel of its own, for input too large or binary for a shared shell.
    pub(super) async fn dedicated(&self, root: bool, script: &str) -> Result<Shell> {
        self.start_shell(&*self.link().await?, root, script).await
    }

    /// A TCP connection from this host.
    pub async fn tunnel(&self, address: &str, port: u16) -> Result<ChannelStream<Msg>> {
        let link = self.link().await?;
        let session = link.session.as_ref().ok_or_else(|| ssh::no_tunnel(&self.name, address, port))?;
        match session.channel_open_direct_tcpip(address, port.into(), "127.0.0.1", 0).await {
            Ok(channel) => Ok(channel.into_stream()),
            Err(russh::Error::ChannelOpenFailure(ChannelOpenFailure::ConnectFailed)) => {
                Err(Fault::new(format!("{} cannot connect to {address}:{port}", self.name))
                    .kind(FaultKind::Unreachable))
            }
            Err(russh::Error::ChannelOpenFailure(_)) => Err(ssh::no_tunnel(&self.name, address, port)),
            Err(error) => Err(link_lost(error).within(&self.name)),
        }
    }

    pub async fn reach(&self, address: &str, port: u16) -> Result<Reach> {
        self.link().await?;
        let connect = async {
            match self.target {
                Target::Ssh(_) => self.tunnel(address, port).await.map(drop),
                Target::Local(_) => local::connect(address, port).await,
            }
        };
        match tokio::time::timeout(Duration::from_millis(1500), connect).await {
            Ok(Ok(())) => Ok(Reach::Open),
            Ok(Err(fault)) if fault.kind == FaultKind::Unreachable => Ok(Reach::Closed),
            Ok(Err(fault)) => Err(fault),
            Err(_) => Ok(Reach::Silent),
        }
    }
}

pub(super) fn timed_out(command: &Command) -> Fault {
    Fault::new(format!(
        "timed out after {}, and was killed along with its child processes",
        command.timeout.unwrap_or(HumanDuration::seconds(0))
    ))
    .hint("find what it waits for, or raise the step's `timeout`")
}
