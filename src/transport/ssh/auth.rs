//! Logging in: the named key, then the agent, then the usual key files, then a password.

use std::path::Path;
use std::sync::Arc;

use russh::keys::agent::{AgentIdentity, client::AgentClient};
use russh::keys::{HashAlg, PrivateKeyWithHashAlg, PublicKey};

use super::{Options, Session};
use crate::inventory::connection::Connection;
use crate::model::fault::{Fault, Result};
use crate::model::text::expand_home;

const USUAL_KEYS: [&str; 3] = ["~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"];

pub(super) async fn log_in(session: &mut Session, target: &Connection, options: &Options) -> Result<()> {
    let user = target.user.clone().or(options.user.clone()).unwrap_or_else(|| whoami::username().unwrap_or_default());
    let mut login = Login { session, user, tried: Vec::new() };
    // A colleague's key must win over the path that the run's inventory remembers.
    for path in [&options.key_file, &target.key_file].into_iter().flatten() {
        if login.with_file(path).await {
            return Ok(());
        }
    }
    if let Some(text) = &target.key
        && login.with_key("the inventory's own key", russh::keys::decode_secret_key(text, None)).await
    {
        return Ok(());
    }
    if login.with_agent().await {
        return Ok(());
    }
    for path in
        USUAL_KEYS.map(expand_home).iter().filter(|path| path.exists() && target.key_file.as_ref() != Some(path))
    {
        if login.with_file(path).await {
            return Ok(());
        }
    }
    if let Some(password) = &target.password {
        if login.session.authenticate_password(&login.user, password).await.is_ok_and(|result| result.success()) {
            return Ok(());
        }
        login.tried.push("the password".to_owned());
    }
    let tried = if login.tried.is_empty() {
        "no key was found".to_owned()
    } else {
        format!("tried {}", login.tried.join(", "))
    };
    Err(Fault::new(format!("cannot log in as {}: {tried}", login.user))
        .hint("check `ansible_user` and `ansible_ssh_private_key_file`, or add the key to your agent with ssh-add"))
}

struct Login<'a> {
    session: &'a mut Session,
    user: String,
    tried: Vec<String>,
}

impl Login<'_> {
    /// Left to itself the library signs with SHA-1, which OpenSSH 8.8 and later reject.
    async fn hash_for(&self, key: &PublicKey) -> Option<HashAlg> {
        if !key.algorithm().is_rsa() {
            return None;
        }
        self.session.best_supported_rsa_hash().await.ok().flatten().unwrap_or(Some(HashAlg::Sha256))
    }

    async fn with_file(&mut self, path: &Path) -> bool {
        self.with_key(&path.display().to_string(), russh::keys::load_secret_key(path, None)).await
    }

    async fn with_key(&mut self, label: &str, key: Result<russh::keys::PrivateKey, russh::keys::Error>) -> bool {
        let key = match key {
            Ok(key) => key,
            Err(error) => {
                self.tried.push(format!("{label} (unusable: {error})"));
                return false;
            }
        };
        self.tried.push(label.to_owned());
        let hash = self.hash_for(key.public_key()).await;
        let result =
            self.session.authenticate_publickey(&self.user, PrivateKeyWithHashAlg::new(Arc::new(key), hash)).await;
        result.is_ok_and(|result| result.success())
    }

    async fn with_agent(&mut self) -> bool {
        let Ok(mut agent) = AgentClient::connect_env().await else { return false };
        let identities = agent.request_identities().await.unwrap_or_default();
        self.tried.push(format!("the agent's {}", crate::model::text::count(identities.len(), "key")));
        for identity in identities {
            let AgentIdentity::PublicKey { key, .. } = identity else { continue };
            let hash = self.hash_for(&key).await;
            if self
                .session
                .authenticate_publickey_with(&self.user, key, hash, &mut agent)
                .await
                .is_ok_and(|result| result.success())
            {
                return true;
            }
        }
        false
    }
}
