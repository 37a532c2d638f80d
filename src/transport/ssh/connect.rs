//! From a route to a session that is logged in.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::future::OptionFuture;
use russh::client;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep, timeout};

use super::auth::Login;
use super::route::{Route, Way};
use super::session::{SshSession, Verifier};
use super::{Client, stream};
use crate::model::fault::{Fault, FaultKind, Result};
use crate::model::locked;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(20);
/// How many logins are under way at once, and how many once a server has turned some away. sshd's MaxStartups is 10.
const WIDE: usize = 48;
const NARROW: usize = 8;
/// A host that is this slow to answer may be dead, and gives up its turn.
const SLOW: Duration = Duration::from_millis(400);
const MOST_DROPS: u32 = 4;
const MOST_CONNECTIONS_A_LOGIN: usize = 12;

/// Keeps a crowd of logins from swamping a jump host, or this machine.
pub(super) struct LoginLimiter {
    wide: Semaphore,
    narrow: Semaphore,
    is_narrowed: AtomicBool,
}

impl Default for LoginLimiter {
    fn default() -> Self {
        Self { wide: Semaphore::new(WIDE), narrow: Semaphore::new(NARROW), is_narrowed: false.into() }
    }
}

impl LoginLimiter {
    async fn enter(&self, route: &Route) -> [Option<SemaphorePermit<'_>>; 2] {
        let wide = self.wide.acquire().await.ok();
        // Each ProxyCommand is likely a login of its own on one and the same jump host.
        let is_narrow = matches!(route.way, Way::Command(_)) || self.is_narrowed.load(Ordering::Relaxed);
        [wide, if is_narrow { self.narrow.acquire().await.ok() } else { None }]
    }
}

enum Handshake {
    Made(SshSession),
    /// The server hung up before it showed a key, as sshd does past MaxStartups.
    Dropped(Fault),
}

impl Client {
    pub async fn connect(self: &Arc<Self>, route: &Arc<Route>) -> Result<SshSession> {
        let mut login = None;
        let mut drops = 0;
        for _ in 0..MOST_CONNECTIONS_A_LOGIN {
            let jump = self.jump_session(route).await?;
            let mut permits = self.limiter.enter(route).await;
            let mut session = match self.handshake(route, jump.as_deref(), &mut permits).await? {
                Handshake::Made(session) => session,
                Handshake::Dropped(fault) if drops == MOST_DROPS => return Err(fault),
                Handshake::Dropped(_) => {
                    self.limiter
                        .is_narrowed
                        .fetch_or(WIDE - self.limiter.wide.available_permits() > NARROW, Ordering::Relaxed);
                    drop(permits);
                    let spread = crate::model::digest::random_word(1).bytes().map(u64::from).sum::<u64>() % 32;
                    sleep(Duration::from_millis((80 + 2 * spread) << drops)).await;
                    drops += 1;
                    continue;
                }
            };
            let login = match &mut login {
                Some(login) => login,
                none => none.insert(Login::new(self, route).await),
            };
            let attempt = timeout(3 * HANDSHAKE_TIMEOUT, login.attempt(&mut session)).await;
            if attempt.map_err(|_| route.unreachable("the login timed out").kind(FaultKind::Failed))? {
                return Ok(session);
            }
            if !login.can_go_on() {
                break;
            }
        }
        Err(login.map_or_else(|| route.unreachable("it closed the connection"), Login::refusal))
    }

    async fn handshake(
        self: &Arc<Self>,
        route: &Arc<Route>,
        jump: Option<&SshSession>,
        permits: &mut [Option<SemaphorePermit<'_>>; 2],
    ) -> Result<Handshake> {
        let earlier_try = route.first_tried.get().filter(|_| route.has_answered.get().is_none());
        let deadline = earlier_try.map(|started| sleep(route.timeout().saturating_sub(started.elapsed())));
        route.first_tried.get_or_init(Instant::now);
        let mut opening = std::pin::pin!(stream::open(route, jump));
        let (stream, proxy) =
            match timeout(if matches!(route.way, Way::Command(_)) { 8 * SLOW } else { SLOW }, &mut opening).await {
                Ok(opened) => opened?,
                Err(_) => {
                    *permits = [None, None];
                    tokio::select! {
                        opened = opening => opened?,
                        Some(()) = OptionFuture::from(deadline) => return Err(route.silent(route.timeout())),
                        () = route.give_up.notified() => {
                            return Err(route.unreachable("no answer, and its peers cannot reach it either"));
                        }
                    }
                }
            };
        route.has_answered.get_or_init(|| ());
        let mut config = client::Config {
            keepalive_interval: Some(Duration::from_secs(2)),
            keepalive_max: 4,
            preferred: route.algorithms.clone(),
            ..Default::default()
        };
        let known_keys = self.known_keys(route)?;
        let verdict = Arc::default();
        let stderr_tail = proxy.as_ref().map(|it| it.stderr_tail.clone());
        known_keys.prefer_known_algorithms(&mut config.preferred);
        let verifier = Verifier {
            client: self.clone(),
            route: route.clone(),
            known_keys,
            verdict: Arc::clone(&verdict),
            _proxy: proxy,
        };
        let handshake =
            timeout(HANDSHAKE_TIMEOUT.max(route.timeout()), client::connect_stream(Arc::new(config), stream, verifier));
        let error = match handshake.await.map_err(|_| route.unreachable("the SSH handshake timed out"))? {
            Ok(session) => return Ok(Handshake::Made(session)),
            Err(russh::Error::NoCommonAlgo { kind, ours, theirs }) => {
                let lists = format!("client: {}; server: {}", ours.join(","), theirs.join(","));
                return Err(Fault::new(format!("{}: no {kind:?} algorithm in common; {lists}", route.name)).hint(
                    "see KexAlgorithms, HostKeyAlgorithms, Ciphers and MACs, in its sshd_config and in your ssh_config",
                ));
            }
            Err(error) => error,
        };
        locked(&verdict).take().transpose()?;
        let Some(stderr_tail) = stderr_tail else {
            return Ok(Handshake::Dropped(route.unreachable(format!("the SSH handshake failed: {error}"))));
        };
        // Its last words may still be in the pipe.
        sleep(Duration::from_millis(50)).await;
        let fault = route.proxy_failed(locked(&stderr_tail).trim());
        if fault.kind == FaultKind::Unreachable { Ok(Handshake::Dropped(fault)) } else { Err(fault) }
    }
}
