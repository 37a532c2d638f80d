//! Logging in, with keys and then a password, in whatever order the server asks for them.

use std::collections::VecDeque;

use indexmap::IndexSet;
use russh::client::{AuthResult, KeyboardInteractiveAuthResponse};
use russh::keys::{HashAlg, PrivateKeyWithHashAlg};
use russh::{MethodKind, MethodSet};

use super::keys::{KeySource, Offer, Offers};
use super::route::Route;
use super::{Client, Question, SshSession};
use crate::model::fault::Fault;
use crate::model::text;

/// One login's progress. It outlasts a connection, since sshd hangs up after `MaxAuthTries` keys.
pub(super) struct Login<'a> {
    client: &'a Client,
    route: &'a Route,
    offers: Offers,
    keys: VecDeque<Offer>,
    /// Tried once: more could lock the account.
    password: Option<&'a str>,
    tried: IndexSet<String>,
    methods: Vec<MethodKind>,
}

fn hung_up() -> AuthResult {
    AuthResult::Failure { remaining_methods: MethodSet::empty(), partial_success: false }
}

impl<'a> Login<'a> {
    pub async fn new(client: &'a Client, route: &'a Route) -> Self {
        let wanted = &route.credentials;
        let mut offers = if wanted.uses_keys { client.keyring.offers(wanted).await } else { Offers::default() };
        let keys = std::mem::take(&mut offers.usable).into();
        let password = wanted.password.as_deref().filter(|_| wanted.uses_password);
        Self { client, route, offers, keys, password, tried: IndexSet::new(), methods: vec![MethodKind::PublicKey] }
    }

    /// Whether a fresh connection has something left to try.
    pub fn can_go_on(&self) -> bool {
        !self.keys.is_empty() && self.methods.contains(&MethodKind::PublicKey)
            || self.password.is_some() && self.takes_password()
    }

    fn takes_password(&self) -> bool {
        self.methods.contains(&MethodKind::Password) || self.methods.contains(&MethodKind::KeyboardInteractive)
    }

    /// Says whether it got in.
    pub async fn attempt(&mut self, session: &mut SshSession) -> bool {
        let mut asks_first = self.password.is_some() || self.keys.is_empty();
        loop {
            let result = if std::mem::take(&mut asks_first) {
                session.authenticate_none(&self.route.user).await.unwrap_or(hung_up())
            } else if let Some(offer) = self.keys.pop_front_if(|_| self.methods.contains(&MethodKind::PublicKey)) {
                self.with_key(session, offer).await
            } else if let Some(password) = self.password.filter(|_| self.takes_password()) {
                self.password = None;
                self.tried.insert("the password".to_owned());
                self.with_password(session, password).await.unwrap_or(hung_up())
            } else {
                return false;
            };
            match result {
                AuthResult::Success => return true,
                AuthResult::Failure { remaining_methods, .. } if remaining_methods.is_empty() => return false,
                AuthResult::Failure { remaining_methods, .. } => self.methods = remaining_methods.to_vec(),
            }
        }
    }

    async fn with_key(&mut self, session: &mut SshSession, offer: Offer) -> AuthResult {
        // Left to itself the library signs with SHA-1, which OpenSSH 8.8 and later reject.
        let hash = if offer.public.algorithm().is_rsa() {
            session.best_supported_rsa_hash().await.ok().flatten().unwrap_or(Some(HashAlg::Sha256))
        } else {
            None
        };
        let user = &self.route.user;
        let public = offer.public.clone();
        let result = match (offer.source, offer.certificate) {
            (KeySource::Memory(key), None) => {
                session.authenticate_publickey(user, PrivateKeyWithHashAlg::new(key, hash)).await.ok()
            }
            (KeySource::Memory(key), Some(it)) => {
                session.authenticate_openssh_cert(user, PrivateKeyWithHashAlg::new(key, hash), it).await.ok()
            }
            (KeySource::Agent(mut key), None) => {
                session.authenticate_publickey_with(user, public, hash, &mut key).await.ok()
            }
            (KeySource::Agent(mut key), Some(it)) => {
                session.authenticate_certificate_with(user, it, hash, &mut key).await.ok()
            }
        };
        if matches!(result, Some(AuthResult::Success | AuthResult::Failure { partial_success: true, .. })) {
            self.client.keyring.note_accepted(&offer.public);
        }
        self.tried.insert(offer.label);
        result.unwrap_or(hung_up())
    }

    async fn with_password(&self, session: &mut SshSession, password: &str) -> Result<AuthResult, russh::Error> {
        if self.methods.contains(&MethodKind::Password) {
            return session.authenticate_password(&self.route.user, password).await;
        }
        let mut reply = session.authenticate_keyboard_interactive_start(&self.route.user, None).await?;
        let mut unsent = Some(password);
        loop {
            let answers = match reply {
                KeyboardInteractiveAuthResponse::Success => return Ok(AuthResult::Success),
                KeyboardInteractiveAuthResponse::Failure { remaining_methods, partial_success } => {
                    return Ok(AuthResult::Failure { remaining_methods, partial_success });
                }
                KeyboardInteractiveAuthResponse::InfoRequest { prompts, .. } => {
                    match (&prompts[..], unsent.take_if(|_| !prompts.is_empty())) {
                        ([], _) => Vec::new(),
                        ([prompt], Some(password)) if !prompt.echo => vec![password.to_owned()],
                        _ => return Ok(hung_up()),
                    }
                }
            };
            reply = session.authenticate_keyboard_interactive_respond(answers).await?;
        }
    }

    pub fn refusal(self) -> Fault {
        let mut facts = vec![match Vec::from_iter(&self.tried) {
            none if none.is_empty() => "no key was found".to_owned(),
            tried => format!("tried {}", text::list(&tried)),
        }];
        let encrypted = IndexSet::<_>::from_iter(&self.offers.encrypted);
        facts.extend(encrypted.iter().map(|path| format!("{} is encrypted", path.display())));
        facts.extend(self.offers.remarks.iter().cloned());
        facts.push(format!(
            "the server accepts {}",
            text::list(&self.methods.iter().map(<&str>::from).collect::<Vec<_>>())
        ));
        for path in encrypted.iter().filter(|_| self.route.may_ask && self.methods.contains(&MethodKind::PublicKey)) {
            self.client.queue_question(Question::Passphrase((*path).clone()));
        }
        let hint = if !encrypted.is_empty() {
            "add the key to your agent with ssh-add, or run this on a terminal and type its passphrase"
        } else if self.methods.contains(&MethodKind::PublicKey) {
            "check the user and the key (-u, --private-key, the inventory, ~/.ssh/config); -k asks for a password"
        } else if self.takes_password() {
            "give the password with -k or `ansible_password`; a one-time code is not supported"
        } else {
            "only keys, certificates and passwords are supported; see AuthenticationMethods in its sshd_config"
        };
        let Route { name, user, .. } = self.route;
        Fault::new(format!("{name}: cannot log in as {user}: {}", facts.join("; "))).hint(hint)
    }
}
