//! One SSH connection.

use std::sync::{Arc, Mutex};

use russh::client::{self, Handle};
use russh::keys::PublicKeyOrCertificate;
use tokio::process::Child;

use super::Client;
use super::host_key::KnownKeys;
use super::route::Route;
use crate::model::fault::Result;
use crate::model::locked;

pub type SshSession = Handle<Verifier>;

/// Checks the host key during the handshake, and keeps the ProxyCommand running for as long as the session lasts.
pub struct Verifier {
    pub(super) client: Arc<Client>,
    pub(super) route: Arc<Route>,
    pub(super) known_keys: KnownKeys,
    pub(super) verdict: Arc<Mutex<Option<Result<()>>>>,
    pub(super) _proxy: Option<ProxyProcess>,
}

impl client::Handler for Verifier {
    type Error = russh::Error;

    async fn check_server_key(&mut self, offered: &PublicKeyOrCertificate) -> Result<bool, Self::Error> {
        Ok(locked(&self.verdict).insert(self.client.verify(&self.route, &self.known_keys, offered)).is_ok())
    }
}

/// A running ProxyCommand, which is ended when this is dropped.
pub(super) struct ProxyProcess {
    pub _child: Child,
    pub stderr_tail: Arc<Mutex<String>>,
}
