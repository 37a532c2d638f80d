//! OpenSSH's `known_hosts` files.

use std::collections::HashMap;
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::hmac;
use russh::keys::PublicKey;

use super::config::matches_list;
use super::route::HostKeyPolicy;
use crate::model::digest::random_word;
use crate::model::fault::{Fault, Result};
use crate::model::locked;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Marker {
    Plain,
    Authority,
    Revoked,
}

#[derive(Clone)]
pub(super) struct KnownKey {
    pub marker: Marker,
    pub key: PublicKey,
    pub place: String,
}

struct Entry {
    marker: Marker,
    names: Names,
    key: String,
    line: usize,
}

enum Names {
    Hashed(Box<hmac::Key>, Vec<u8>),
    Patterns(String),
}

/// The files, each read once, and the keys that were trusted since.
#[derive(Default)]
pub(super) struct KnownHosts {
    files: Mutex<HashMap<PathBuf, Arc<Vec<Entry>>>>,
    newly_trusted: Mutex<HashMap<String, KnownKey>>,
}

fn salted(salt: &[u8]) -> hmac::Key {
    hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, salt)
}

impl Entry {
    fn parse(line: usize, text: &str) -> Option<Self> {
        let (marker, names, key) = match text.split_whitespace().collect::<Vec<_>>()[..] {
            ["@revoked", names, _, key, ..] => (Marker::Revoked, names, key),
            ["@cert-authority", names, _, key, ..] => (Marker::Authority, names, key),
            [names, _, key, ..] if !names.starts_with(['#', '@']) => (Marker::Plain, names, key),
            _ => return None,
        };
        let names = match names.strip_prefix("|1|").and_then(|rest| rest.split_once('|')) {
            Some((salt, hash)) => {
                Names::Hashed(Box::new(salted(&BASE64_STANDARD.decode(salt).ok()?)), BASE64_STANDARD.decode(hash).ok()?)
            }
            None => Names::Patterns(names.to_owned()),
        };
        Some(Self { marker, names, key: key.to_owned(), line })
    }

    fn covers(&self, label: &str) -> bool {
        match &self.names {
            Names::Hashed(key, hash) => hmac::verify(key, label.as_bytes(), hash).is_ok(),
            Names::Patterns(names) => matches_list(names.split(','), label),
        }
    }
}

impl KnownHosts {
    /// What is on file under one name.
    pub fn under(&self, host_key_policy: &HostKeyPolicy, label: &str) -> Vec<KnownKey> {
        let mut found = Vec::from_iter(locked(&self.newly_trusted).get(label).cloned());
        for path in host_key_policy.user_files.iter().chain(&host_key_policy.global_files) {
            let entries = locked(&self.files).entry(path.clone()).or_insert_with(|| read(path)).clone();
            found.extend(entries.iter().filter(|entry| entry.covers(label)).filter_map(|entry| {
                let key = russh::keys::parse_public_key_base64(&entry.key).ok()?;
                Some(KnownKey { marker: entry.marker, key, place: format!("{}:{}", path.display(), entry.line) })
            }));
        }
        found
    }

    /// The key holds for this process even if it cannot be written down. Says whether it is the first under its name.
    pub fn trust_key(&self, host_key_policy: &HostKeyPolicy, key: &PublicKey) -> bool {
        let known = KnownKey { marker: Marker::Plain, key: key.clone(), place: "an earlier connection".to_owned() };
        let mut newly_trusted = locked(&self.newly_trusted);
        if newly_trusted.contains_key(&host_key_policy.labels[0]) {
            return false;
        }
        newly_trusted.insert(host_key_policy.labels[0].clone(), known);
        if let Some(Err(fault)) = host_key_policy.user_files.first().map(|path| append(path, host_key_policy, key)) {
            tracing::warn!("cannot record the host key: {fault}");
        }
        true
    }
}

fn read(path: &Path) -> Arc<Vec<Entry>> {
    let bytes = std::fs::read(path).unwrap_or_default();
    Arc::new(
        String::from_utf8_lossy(&bytes).lines().zip(1..).filter_map(|(text, line)| Entry::parse(line, text)).collect(),
    )
}

fn append(path: &Path, host_key_policy: &HostKeyPolicy, key: &PublicKey) -> Result<()> {
    let salt = random_word(20);
    let label = &host_key_policy.labels[0];
    let hash = BASE64_STANDARD.encode(hmac::sign(&salted(salt.as_bytes()), label.as_bytes()));
    let name = if host_key_policy.hashes_names {
        format!("|1|{}|{hash}", BASE64_STANDARD.encode(&salt))
    } else {
        label.clone()
    };
    let key = PublicKey::from(key.key_data().clone()).to_openssh().map_err(|error| Fault::new(error.to_string()))?;
    let is_unfinished = std::fs::read(path).is_ok_and(|bytes| bytes.last().is_some_and(|last| *last != b'\n'));
    let line = format!("{}{name} {key}\n", if is_unfinished { "\n" } else { "" });
    let directory = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path));
    directory
        .and_then(|()| std::fs::OpenOptions::new().append(true).create(true).open(path))
        .and_then(|mut file| file.write_all(line.as_bytes()))
        .map_err(|error| Fault::io("write", path, &error))
}
