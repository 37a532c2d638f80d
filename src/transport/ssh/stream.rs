//! The bytes under a connection: TCP, a jump host's tunnel, or a ProxyCommand.

use std::net::{IpAddr, SocketAddr};
use std::os::fd::OwnedFd;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use russh::ChannelOpenFailure;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::net::{TcpSocket, TcpStream, UnixStream};
use tokio::process::Command;
use tokio::time::timeout;

use super::Client;
use super::route::{Route, Way};
use super::session::{ProxyProcess, SshSession};
use crate::model::fault::{Fault, FaultKind, Result};
use crate::model::{locked, text};

/// Each tunnel takes one of the jump host's file descriptors, of which a process usually has 1,024.
const TUNNELS_A_SESSION: usize = 400;
/// So long a failure answers for the hosts that were queued behind it.
const FAILURE_CACHED_FOR: Duration = Duration::from_secs(1);
/// A ProxyCommand has its own login to get through.
const PROXY_START: Duration = Duration::from_secs(7);
/// Long enough for a resolver to give its first server up.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(7);
/// Between the kernel's own tries, so that a short time-out still sends four.
const SECOND_TRY: Duration = Duration::from_millis(600);
const TOO_MANY_OPEN_FILES: i32 = 24;

pub(super) trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

/// One jump host, shared by all the hosts behind it.
#[derive(Default)]
pub(super) struct Hop {
    sessions: Vec<Arc<SshSession>>,
    tunnels: usize,
    failure: Option<(Fault, Instant)>,
}

impl Hop {
    pub fn has_never_worked(&self) -> bool {
        self.sessions.is_empty()
    }
}

impl Route {
    pub(super) fn unreachable(&self, cause: impl std::fmt::Display) -> Fault {
        let through = if let Way::Jump(hop) = &self.way { format!(" through {}", hop.name) } else { String::new() };
        Fault::new(format!("{} is unreachable at {}:{}{through}: {cause}", self.name, self.address, self.port))
            .hint(
                "check that the host is up, and that `ansible_host` and `ansible_port` are right; raise \
                 `ansible_timeout` on a slow link",
            )
            .kind(FaultKind::Unreachable)
    }

    pub(super) fn silent(&self, after: Duration) -> Fault {
        self.unreachable(format!("no answer in {:.1} s", after.as_secs_f32()))
    }

    /// This machine's own limits say nothing of the host.
    fn failed(&self, error: std::io::Error) -> Fault {
        match error.raw_os_error() {
            Some(TOO_MANY_OPEN_FILES) => {
                Fault::new(format!("{}: {error}", self.name)).hint("raise the limit with `ulimit -Hn`")
            }
            _ => self.unreachable(error),
        }
    }

    /// Why a ProxyCommand gave no connection. A proxy that is itself at fault says nothing of the host either.
    pub(super) fn proxy_failed(&self, stderr_tail: &str) -> Fault {
        let own_faults = ["Permission denied", "Host key verification", "ssh: ", "not found", "prohibited", "usage:"];
        let cause = format!("its ProxyCommand exited: {}", text::last_lines(stderr_tail, 3));
        if own_faults.iter().any(|words| stderr_tail.contains(words)) {
            Fault::new(format!("{}: {cause}", self.name)).hint("run that command by hand, and fix it")
        } else {
            self.unreachable(cause)
        }
    }
}

impl Client {
    /// The session of a route's jump host, if it has one.
    pub(super) async fn jump_session(self: &Arc<Self>, route: &Route) -> Result<Option<Arc<SshSession>>> {
        let Way::Jump(route) = &route.way else { return Ok(None) };
        let hop = locked(&self.hops).entry(route.to_string()).or_default().clone();
        let mut hop = hop.lock().await;
        if hop.tunnels == TUNNELS_A_SESSION || hop.sessions.last().is_none_or(|session| session.is_closed()) {
            let is_cached = |(_, at): &(Fault, Instant)| hop.has_never_worked() || at.elapsed() < FAILURE_CACHED_FOR;
            hop.failure.clone().filter(is_cached).map_or(Ok(()), |(fault, _)| Err(fault))?;
            // Not `Unreachable`: the hosts behind it may be well.
            let made =
                Box::pin(self.connect(route)).await.map_err(|it| it.within("the jump host").kind(FaultKind::Failed));
            hop.failure = made.as_ref().err().map(|fault| (fault.clone(), Instant::now()));
            let session = Arc::new(made?);
            hop.sessions.retain(|session| !session.is_closed());
            hop.sessions.push(session);
            hop.tunnels = 0;
        }
        hop.tunnels += 1;
        Ok(hop.sessions.last().cloned())
    }
}

pub(super) async fn open(route: &Route, jump: Option<&SshSession>) -> Result<(Box<dyn Stream>, Option<ProxyProcess>)> {
    match (&route.way, jump) {
        (Way::Command(command), _) => through_command(route, command).await,
        (Way::Jump(hop), Some(session)) => {
            let opening = session.channel_open_direct_tcpip(&route.address, route.port.into(), "127.0.0.1", 0);
            match timeout(route.timeout(), opening).await.map_err(|_| route.silent(route.timeout()))? {
                Ok(channel) => Ok((Box::new(channel.into_stream()), None)),
                Err(russh::Error::ChannelOpenFailure(ChannelOpenFailure::ConnectFailed)) => {
                    Err(route.unreachable("the connection failed"))
                }
                Err(russh::Error::ChannelOpenFailure(_)) => {
                    Err(super::no_tunnel(&hop.name, &route.address, route.port))
                }
                Err(error) => Err(super::link_lost(error).within(&hop.name)),
            }
        }
        (Way::Direct { wants_ipv6, from }, _) => {
            let name = (route.address.trim_matches(['[', ']']), route.port);
            let slow = |_| route.unreachable("the DNS lookup timed out");
            let found =
                timeout(route.timeout().max(LOOKUP_TIMEOUT), tokio::net::lookup_host(name)).await.map_err(slow)?;
            let found = found.map_err(|error| route.failed(error))?;
            let wanted: Vec<_> = found.filter(|to| wants_ipv6.is_none_or(|it| it == to.is_ipv6())).collect();
            let again = async {
                tokio::time::sleep(SECOND_TRY).await;
                tcp(&wanted, *from).await
            };
            let first = async {
                tokio::select! { it = tcp(&wanted, *from) => it, it = again => it }
            };
            let connected = timeout(route.timeout(), first).await.map_err(|_| route.silent(route.timeout()))?;
            Ok((Box::new(connected.map_err(|error| route.failed(error))?), None))
        }
        (Way::Jump(hop), None) => Err(super::link_lost(&hop.name)),
    }
}

/// The addresses are tried side by side, each a little after the one before, so that a dead IPv6 route hides nothing.
async fn tcp(addresses: &[SocketAddr], from: Option<IpAddr>) -> std::io::Result<TcpStream> {
    let one = async |(to, position): (SocketAddr, u32)| {
        if position > 0 {
            tokio::time::sleep(Duration::from_millis(250) * position).await;
        }
        let socket = if to.is_ipv6() { TcpSocket::new_v6()? } else { TcpSocket::new_v4()? };
        from.map_or(Ok(()), |from| socket.bind((from, 0).into()))?;
        socket.set_nodelay(true)?;
        socket.connect(to).await
    };
    let tries: Vec<_> = addresses.iter().copied().zip(0..).map(|it| Box::pin(one(it))).collect();
    if tries.is_empty() {
        return Err(std::io::Error::other("it has no address in the configured AddressFamily"));
    }
    Ok(futures::future::select_ok(tries).await?.0)
}

async fn through_command(route: &Route, command: &str) -> Result<(Box<dyn Stream>, Option<ProxyProcess>)> {
    let start = || {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        // The first Ctrl-C must leave the run its links.
        let child = Command::new("sh")
            .args(["-c", &format!("trap '' INT HUP; exec {command}")])
            .stdin(OwnedFd::from(theirs.try_clone()?))
            .stdout(OwnedFd::from(theirs))
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        ours.set_nonblocking(true)?;
        Ok((UnixStream::from_std(ours)?, child))
    };
    let (stream, mut child) = start().map_err(|error| route.failed(error).kind(FaultKind::Failed))?;
    let stderr_tail = Arc::new(Mutex::new(String::new()));
    if let Some(mut stderr) = child.stderr.take() {
        let stderr_tail = stderr_tail.clone();
        tokio::spawn(async move {
            let mut chunk = [0; 1024];
            while let Ok(length @ 1..) = stderr.read(&mut chunk).await {
                let mut stderr_tail = locked(&stderr_tail);
                *stderr_tail = text::last_lines(&stderr_tail, 3).chars().take(2048).collect::<String>()
                    + "\n"
                    + &String::from_utf8_lossy(&chunk[..length]);
            }
        });
    }
    let start_timeout = route.timeout() + PROXY_START;
    timeout(start_timeout, stream.readable())
        .await
        .map_err(|_| route.silent(start_timeout))?
        .map_err(|error| route.failed(error))?;
    Ok((Box::new(stream), Some(ProxyProcess { _child: child, stderr_tail })))
}
