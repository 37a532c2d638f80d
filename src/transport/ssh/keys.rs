//! The operator's keys and certificates, from files and from the agent.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use russh::keys::agent::{AgentIdentity, client::AgentClient};
use russh::keys::{Certificate, HashAlg, PrivateKey, PublicKey};
use tokio::net::UnixStream;

use super::route::Credentials;
use crate::model::document::Document;
use crate::model::locked;
use crate::model::text::expand_home;

const USUAL_KEYS: [&str; 5] =
    ["~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa", "~/.ssh/id_ed25519_sk", "~/.ssh/id_ecdsa_sk"];

/// One thing to offer a server.
#[derive(Clone)]
pub(super) struct Offer {
    pub label: String,
    pub public: PublicKey,
    pub certificate: Option<Certificate>,
    pub source: KeySource,
}

#[derive(Clone)]
pub(super) enum KeySource {
    Memory(Arc<PrivateKey>),
    Agent(AgentKey),
}

/// A key in the agent. It may sign for a certificate that the agent does not have.
#[derive(Clone)]
pub(super) struct AgentKey(Arc<tokio::sync::Mutex<AgentClient<UnixStream>>>, Arc<AgentIdentity>);

impl russh::Signer for AgentKey {
    type Error = russh::AgentAuthError;

    async fn auth_sign(
        &mut self,
        _: &AgentIdentity,
        hash: Option<HashAlg>,
        data: Vec<u8>,
    ) -> Result<Vec<u8>, Self::Error> {
        Ok(self.0.lock().await.sign_request(&self.1, hash, data).await?)
    }
}

#[derive(Default)]
pub(super) struct Offers {
    pub usable: Vec<Offer>,
    pub encrypted: Vec<PathBuf>,
    /// What else was found, and why it is of no use.
    pub remarks: Vec<String>,
}

#[derive(Clone)]
struct KeyFile {
    private: Result<Arc<PrivateKey>, Unusable>,
    public: Option<PublicKey>,
    certificate: Option<Certificate>,
}

#[derive(Clone)]
enum Unusable {
    Encrypted,
    Because(String),
}

/// Each file and each agent is read once.
#[derive(Default)]
pub(super) struct Keyring {
    files: Mutex<HashMap<PathBuf, KeyFile>>,
    agents: tokio::sync::Mutex<HashMap<PathBuf, Vec<AgentKey>>>,
    /// The key that worked last. Trying it first saves the other hosts' logs from a row of failures.
    last_accepted: Mutex<Option<PublicKey>>,
}

fn text_of(path: impl AsRef<Path>) -> Option<String> {
    Some(Document::read(path.as_ref()).ok()?.text.trim().to_owned())
}

fn decode(text: &str, passphrase: Option<&str>) -> Result<Arc<PrivateKey>, Unusable> {
    let is_encrypted = text.contains("ENCRYPTED") || PrivateKey::from_openssh(text).is_ok_and(|key| key.is_encrypted());
    match russh::keys::decode_secret_key(text, passphrase.filter(|_| is_encrypted)) {
        Ok(key) if key.algorithm().as_str().starts_with("sk-") => {
            Err(Unusable::Because("a security key works only through the agent".into()))
        }
        Ok(key) => Ok(Arc::new(key)),
        Err(_) if is_encrypted => Err(Unusable::Encrypted),
        Err(error) => Err(Unusable::Because(error.to_string())),
    }
}

impl KeyFile {
    fn read(path: &Path, passphrase: Option<&str>) -> Self {
        let beside = |end: &str| text_of(format!("{}{end}", path.display()));
        let text = Document::read(path).map(|it| it.text).map_err(|fault| Unusable::Because(fault.message));
        let private = text.clone().and_then(|text| decode(&text, passphrase));
        let own = text.ok().and_then(|text| match PrivateKey::from_openssh(&text) {
            Ok(key) => Some(key.public_key().clone()),
            // Naming a public key is the way to choose among an agent's.
            Err(_) => PublicKey::from_openssh(text.trim()).ok(),
        });
        let public = private.as_ref().ok().map(|key| key.public_key().clone()).or(own);
        let public = public.or_else(|| PublicKey::from_openssh(&beside(".pub")?).ok());
        Self {
            private,
            public,
            certificate: beside("-cert.pub").and_then(|text| Certificate::from_openssh(&text).ok()),
        }
    }
}

impl Keyring {
    /// Says whether the passphrase is the file's.
    pub fn unlock(&self, path: &Path, passphrase: &str) -> bool {
        let file = KeyFile::read(path, Some(passphrase));
        let is_unlocked = file.private.is_ok();
        if is_unlocked {
            locked(&self.files).insert(path.to_owned(), file);
        }
        is_unlocked
    }

    /// In OpenSSH's format, without the passphrase.
    pub fn unlocked_text(&self, path: &Path) -> Option<String> {
        let key = locked(&self.files).get(path)?.private.clone().ok()?;
        Some(key.to_openssh(Default::default()).ok()?.to_string())
    }

    pub fn note_accepted(&self, key: &PublicKey) {
        *locked(&self.last_accepted) = Some(key.clone());
    }

    async fn agent_keys(&self, socket: Option<&PathBuf>) -> Vec<AgentKey> {
        let Some(socket) = socket else { return Vec::new() };
        let mut agents = self.agents.lock().await;
        if !agents.contains_key(socket) {
            let Ok(mut client) = AgentClient::connect_uds(socket).await else { return Vec::new() };
            let identities = client.request_identities().await.unwrap_or_default();
            let client = Arc::new(tokio::sync::Mutex::new(client));
            agents.insert(
                socket.clone(),
                identities.into_iter().map(|it| AgentKey(client.clone(), Arc::new(it))).collect(),
            );
        }
        agents[socket].clone()
    }

    /// The named keys, then the agent's, then the usual files. A key's certificates come before the key.
    pub async fn offers(&self, wanted: &Credentials) -> Offers {
        let mut offers = Offers::default();
        let agent = self.agent_keys(wanted.agent.as_ref()).await;
        let passphrase = wanted.key_passphrase.as_deref();
        let from_file = |offers: &mut Offers, path: &PathBuf| {
            let file =
                locked(&self.files).entry(path.clone()).or_insert_with(|| KeyFile::read(path, passphrase)).clone();
            offers.add(path, file, &agent);
        };
        wanted.key_files.iter().for_each(|path| from_file(&mut offers, path));
        if let Some(private) = wanted.key.as_ref().map(|text| decode(text, passphrase)) {
            let public = private.as_ref().ok().map(|key| key.public_key().clone());
            let private = private.map_err(|_| Unusable::Because("the key or its passphrase is wrong".to_owned()));
            offers.add(Path::new("ansible_private_key"), KeyFile { private, public, certificate: None }, &[]);
        }
        let named = offers.usable.len();
        for key in agent.iter().filter(|_| !wanted.only_these_keys) {
            let certificate = if let AgentIdentity::Certificate { certificate, .. } = &*key.1 {
                Some(certificate.clone())
            } else {
                None
            };
            let public = key.1.public_key().into_owned();
            offers.usable.push(Offer {
                label: "the agent".to_owned(),
                public,
                certificate,
                source: KeySource::Agent(key.clone()),
            });
        }
        let usual =
            USUAL_KEYS.map(expand_home).into_iter().filter(|_| !wanted.only_these_keys || wanted.key_files.is_empty());
        let fallback = wanted.fallback_key_files.iter().filter(|_| !wanted.only_these_keys).cloned();
        usual.chain(fallback).filter(|path| path.exists()).for_each(|path| from_file(&mut offers, &path));
        let last_accepted = locked(&self.last_accepted).clone();
        offers.usable[named..]
            .sort_by_key(|it| Some(it.public.key_data()) != last_accepted.as_ref().map(PublicKey::key_data));
        for path in wanted.certificate_files.iter().rev() {
            offers.certify(path.display().to_string(), text_of(path).as_deref());
        }
        if let Some(text) = &wanted.certificate {
            offers.certify("ssh_cert".to_owned(), Some(text.trim()));
        }
        let mut seen = Vec::new();
        offers.usable.retain(|it| {
            let key = (it.public.key_data().clone(), it.certificate.as_ref().map(|it| it.nonce().to_vec()));
            let is_new = !seen.contains(&key);
            seen.push(key);
            is_new
        });
        offers
    }
}

impl Offers {
    fn add(&mut self, path: &Path, file: KeyFile, agent: &[AgentKey]) {
        let is_same =
            |key: &&AgentKey| file.public.as_ref().is_some_and(|it| it.key_data() == key.1.public_key().key_data());
        let source = match (&file.private, agent.iter().find(is_same)) {
            (Ok(key), _) => KeySource::Memory(key.clone()),
            (_, Some(key)) => KeySource::Agent(key.clone()),
            (Err(Unusable::Encrypted), None) => return self.encrypted.push(path.to_owned()),
            (Err(Unusable::Because(why)), None) => {
                return self.remarks.push(format!("{} is unusable: {why}", path.display()));
            }
        };
        let Some(public) = file.public.clone() else { return };
        let of_agent = agent.iter().filter(is_same).filter_map(|key| match &*key.1 {
            AgentIdentity::Certificate { certificate, .. } => Some(certificate.clone()),
            AgentIdentity::PublicKey { .. } => None,
        });
        for certificate in file.certificate.clone().into_iter().chain(of_agent).map(Some).chain([None]) {
            let label =
                format!("{}{}", path.display(), if certificate.is_some() { " with its certificate" } else { "" });
            self.usable.push(Offer { label, public: public.clone(), certificate, source: source.clone() });
        }
    }

    fn certify(&mut self, label: String, text: Option<&str>) {
        let certificate = text.and_then(|text| Certificate::from_openssh(text).ok());
        match self
            .usable
            .iter()
            .find(|it| Some(it.public.key_data()) == certificate.as_ref().map(Certificate::public_key))
        {
            Some(key) => self.usable.insert(0, Offer { label, certificate, ..key.clone() }),
            None => self.remarks.push(format!("{label} is not the certificate of any available key")),
        }
    }
}
