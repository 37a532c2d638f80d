//! SSH as OpenSSH does it.

mod algorithms;
mod auth;
mod channel;
mod config;
mod connect;
mod host_key;
mod keys;
mod known_hosts;
pub mod route;
mod session;
pub mod shell;
mod stream;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use indexmap::IndexMap;
pub use session::SshSession;

use crate::model::fault::{Fault, FaultKind};
use crate::model::locked;

/// What the command line says about all connections.
#[derive(Clone, Default)]
pub struct Options {
    pub user: Option<String>,
    pub key_file: Option<PathBuf>,
    pub password: Option<String>,
    pub sudo: bool,
    pub sudo_password: Option<String>,
    pub timeout: Option<Duration>,
    /// Arguments for `ssh`.
    pub arguments: Vec<String>,
    pub accept_new_host_keys: bool,
    /// Hosts' names, each with the one fingerprint that is accepted for it.
    pub accepted_host_keys: Vec<(String, String)>,
}

/// What all connections share.
#[derive(Default)]
pub struct Client {
    pub options: Options,
    config: config::Files,
    known_hosts: known_hosts::KnownHosts,
    keyring: keys::Keyring,
    limiter: connect::LoginLimiter,
    hops: Mutex<HashMap<String, Arc<tokio::sync::Mutex<stream::Hop>>>>,
    /// By what each is about. One that has been taken stays as `None`, so that it is never asked twice.
    questions: Mutex<IndexMap<String, Option<Question>>>,
    newly_trusted_keys: Mutex<Vec<String>>,
}

/// What a person could say to get a refused connection through. No connection waits for the answer.
pub enum Question {
    HostKey(Box<host_key::UnknownHostKey>),
    Passphrase(PathBuf),
}

impl Client {
    pub fn new(options: Options) -> Self {
        Self { options, ..Self::default() }
    }

    fn queue_question(&self, question: Question) {
        let subject = match &question {
            Question::HostKey(unknown) => unknown.label().to_owned(),
            Question::Passphrase(path) => path.display().to_string(),
        };
        locked(&self.questions).entry(subject).or_insert(Some(question));
    }

    pub fn take_questions(&self) -> Vec<Question> {
        locked(&self.questions).values_mut().filter_map(Option::take).collect()
    }

    /// Says whether the passphrase is the key's.
    pub fn unlock(&self, key: &Path, passphrase: &str) -> bool {
        self.keyring.unlock(key, passphrase)
    }

    /// The text of a key whose passphrase has been typed. Otherwise that is asked for after this look.
    pub fn unlocked_key(&self, key: &Path) -> Option<String> {
        let text = self.keyring.unlocked_text(key);
        if text.is_none() {
            self.queue_question(Question::Passphrase(key.to_owned()));
        }
        text
    }

    /// The host keys that were trusted on first sight, for the audit log.
    pub fn newly_trusted_keys(&self) -> Vec<String> {
        locked(&self.newly_trusted_keys).clone()
    }

    /// Lets the jump hosts that never let us in be tried again.
    pub(super) fn forget_refusals(&self) {
        locked(&self.hops).retain(|_, hop| !hop.try_lock().is_ok_and(|hop| hop.has_never_worked()));
    }
}

pub fn link_lost(cause: impl std::fmt::Display) -> Fault {
    Fault::new(format!("the connection was lost: {cause}"))
        .hint("check the network connection to the host")
        .kind(FaultKind::LinkLost)
}

pub fn no_tunnel(host: &str, address: &str, port: u16) -> Fault {
    Fault::new(format!("{host}: sshd does not allow a tunnel to {address}:{port}")).hint(
        "set AllowTcpForwarding to yes or local in its sshd_config; \
         check DisableForwarding, PermitOpen and the key's options",
    )
}
