//! One authenticated SSH connection.

mod auth;
mod known_hosts;
pub mod shell;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use russh::client::{self, Handle};
use russh::kex;
use russh::keys::PublicKeyOrCertificate;

use crate::inventory::connection::Connection;
use crate::model::fault::{Fault, FaultKind, Result};
use crate::model::locked;
use known_hosts::KnownHosts;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(20);

/// What the command line says about all connections.
#[derive(Clone, Default)]
pub struct Options {
    pub user: Option<String>,
    pub key_file: Option<PathBuf>,
    pub sudo: bool,
    pub sudo_password: Option<String>,
    pub accept_new_host_keys: bool,
    /// Inventory names, each with the one fingerprint that is accepted for it.
    pub accepted_host_keys: Vec<(String, String)>,
}

pub type Session = Handle<Verifier>;

pub struct Verifier {
    known: KnownHosts,
    refusal: Arc<Mutex<Option<Fault>>>,
}

impl client::Handler for Verifier {
    type Error = russh::Error;

    async fn check_server_key(&mut self, offered: &PublicKeyOrCertificate) -> Result<bool, Self::Error> {
        let PublicKeyOrCertificate::PublicKey { key, .. } = offered else { return Ok(false) };
        Ok(self.known.verify(key).map_err(|fault| *locked(&self.refusal) = Some(fault)).is_ok())
    }
}

pub async fn connect(name: &str, target: &Connection, options: &Options) -> Result<Session> {
    let unreachable = |cause: String| {
        Fault::new(format!("{name} is unreachable at {}:{}: {cause}", target.address, target.port))
            .hint("check that it is on, and `ansible_host` and `ansible_port`; raise `ansible_timeout` on a slow link")
            .kind(FaultKind::Unreachable)
    };
    let stream =
        tokio::time::timeout(target.timeout, tokio::net::TcpStream::connect((target.address.as_str(), target.port)))
            .await
            .map_err(|_| unreachable(format!("no answer in {:.1} s", target.timeout.as_secs_f32())))?
            .map_err(|error| unreachable(error.to_string()))?;
    let _ = stream.set_nodelay(true);

    let verifier = Verifier { known: KnownHosts::load(name, target, options), refusal: Arc::default() };
    let (config, refusal) = (Arc::new(config(&verifier.known)), verifier.refusal.clone());
    let handshake =
        tokio::time::timeout(HANDSHAKE_TIMEOUT.max(target.timeout), client::connect_stream(config, stream, verifier));
    let mut session = match handshake.await.map_err(|_| unreachable("sshd does not finish the handshake".to_owned()))? {
        Ok(session) => session,
        Err(russh::Error::NoCommonAlgo { kind, ours, theirs }) => {
            return Err(Fault::new(format!(
                "{name}: no {kind:?} algorithm in common; ours: {}; its: {}",
                ours.join(","),
                theirs.join(",")
            ))
            .hint("enable one of ours in its sshd_config"));
        }
        Err(error) => {
            return Err(locked(&refusal)
                .take()
                .unwrap_or_else(|| unreachable(format!("the SSH handshake failed: {error}"))));
        }
    };
    let login = tokio::time::timeout(3 * HANDSHAKE_TIMEOUT, auth::log_in(&mut session, target, options));
    login
        .await
        .map_err(|_| unreachable("the login does not finish".to_owned()))?
        .map_err(|fault| fault.within(name))?;
    Ok(session)
}

fn config(known: &KnownHosts) -> client::Config {
    let mut config =
        client::Config { keepalive_interval: Some(Duration::from_secs(2)), keepalive_max: 4, ..Default::default() };
    config.preferred.kex.to_mut().extend([kex::ECDH_SHA2_NISTP256, kex::ECDH_SHA2_NISTP384, kex::ECDH_SHA2_NISTP521]);
    // A host has several keys; asking for a kind that is on file avoids a false alarm.
    config.preferred.key.to_mut().sort_by_key(|algorithm| !known.has_kind(algorithm));
    config
}

pub fn link_lost(cause: impl std::fmt::Display) -> Fault {
    Fault::new(format!("the connection was lost: {cause}")).hint("check the link to the host").kind(FaultKind::LinkLost)
}
