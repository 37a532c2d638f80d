//! Checks a host's key against OpenSSH's `known_hosts` files.

use std::io::Write;
use std::os::unix::fs::DirBuilderExt;

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::hmac;
use russh::keys::{Algorithm, HashAlg, PublicKey};

use super::Options;
use crate::inventory::connection::Connection;
use crate::model::fault::{Fault, Result};
use crate::model::text::{expand_home, glob_matches};

const USER_FILE: &str = "~/.ssh/known_hosts";
const FILES: [&str; 3] = [USER_FILE, "~/.ssh/known_hosts2", "/etc/ssh/ssh_known_hosts"];

/// What is on file for one host.
pub(super) struct KnownHosts {
    host: String,
    /// The name under which OpenSSH files it.
    label: String,
    trusted: Vec<(PublicKey, String)>,
    revoked: Vec<PublicKey>,
    accepted: Option<String>,
    accept_new: bool,
}

impl KnownHosts {
    pub fn load(host: &str, target: &Connection, options: &Options) -> Self {
        let address = target.address.to_lowercase();
        let mut known = Self {
            host: host.to_owned(),
            label: if target.port == 22 { address } else { format!("[{address}]:{}", target.port) },
            trusted: Vec::new(),
            revoked: Vec::new(),
            accepted: options.accepted_host_keys.iter().find(|(name, _)| name == host).map(|(_, key)| key.clone()),
            accept_new: options.accept_new_host_keys,
        };
        for path in FILES.map(expand_home) {
            let bytes = std::fs::read(&path).unwrap_or_default();
            for (index, line) in String::from_utf8_lossy(&bytes).lines().enumerate() {
                let words: Vec<&str> = line.split_whitespace().collect();
                let (revoked, words) =
                    words.strip_prefix(&["@revoked"]).map_or((false, &words[..]), |rest| (true, rest));
                let [names, _, key, ..] = words else { continue };
                if names.starts_with(['#', '@']) || !covers(names, &known.label) {
                    continue;
                }
                match russh::keys::parse_public_key_base64(key) {
                    Ok(key) if revoked => known.revoked.push(key),
                    Ok(key) => known.trusted.push((key, format!("{}:{}", path.display(), index + 1))),
                    Err(_) => {}
                }
            }
        }
        known
    }

    pub fn has_kind(&self, algorithm: &Algorithm) -> bool {
        let is_rsa = |algorithm: &Algorithm| matches!(algorithm, Algorithm::Rsa { .. });
        self.trusted
            .iter()
            .map(|(key, _)| key.algorithm())
            .any(|known| known == *algorithm || is_rsa(&known) && is_rsa(algorithm))
    }

    pub fn verify(&self, key: &PublicKey) -> Result<()> {
        let (host, offered) = (&self.host, key.fingerprint(HashAlg::Sha256).to_string());
        let accept = format!("if you have checked that fingerprint, add --accept-host-key {host}={offered}");
        if self.revoked.iter().any(|revoked| revoked.key_data() == key.key_data()) {
            return Err(
                Fault::new(format!("{host}: its host key {offered} is revoked")).hint("give the host a new key")
            );
        }
        if self.accepted.as_ref() == Some(&offered)
            || self.trusted.iter().any(|(known, _)| known.key_data() == key.key_data())
        {
            return Ok(());
        }
        match self.trusted.first() {
            Some((known, place)) => {
                let known = known.fingerprint(HashAlg::Sha256);
                Err(Fault::new(format!(
                    "{host}: its host key has changed: it offers {offered}, and {place} has {known}"
                ))
                .hint(accept))
            }
            None if self.accept_new && self.accepted.is_none() => self.enrol(key),
            None => Err(Fault::new(format!("{host}: its host key {offered} is not in known_hosts"))
                .hint(format!("{accept}; --accept-new-host-keys trusts every host on first sight"))),
        }
    }

    fn enrol(&self, key: &PublicKey) -> Result<()> {
        let path = expand_home(USER_FILE);
        let line =
            PublicKey::from(key.key_data().clone()).to_openssh().map_err(|error| Fault::new(error.to_string()))?;
        let unfinished = std::fs::read(&path).is_ok_and(|bytes| bytes.last().is_some_and(|last| *last != b'\n'));
        let line = format!("{}{} {line}\n", if unfinished { "\n" } else { "" }, self.label);
        std::fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(expand_home("~/.ssh"))
            .and_then(|()| std::fs::OpenOptions::new().append(true).create(true).open(&path))
            .and_then(|mut file| file.write_all(line.as_bytes()))
            .map_err(|error| Fault::io("write", &path, &error))
    }
}

/// Whether a line's host field, hashed or a list of patterns, names `label`.
fn covers(names: &str, label: &str) -> bool {
    if let Some((salt, hash)) = names.strip_prefix("|1|").and_then(|rest| rest.split_once('|')) {
        let (Ok(salt), Ok(hash)) = (BASE64_STANDARD.decode(salt), BASE64_STANDARD.decode(hash)) else { return false };
        return hmac::verify(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, &salt), label.as_bytes(), &hash)
            .is_ok();
    }
    let matches = |pattern: &str| {
        if pattern.contains(['*', '?']) {
            glob_matches(&pattern.to_lowercase(), label)
        } else {
            pattern.eq_ignore_ascii_case(label)
        }
    };
    names.split(',').any(matches) && !names.split(',').filter_map(|pattern| pattern.strip_prefix('!')).any(matches)
}
