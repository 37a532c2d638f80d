//! The unredacted events in a run's `private/`.
//!
//! An event may hold what was made from a secret parameter or variable. It is therefore encrypted with those secrets,
//! which are not stored: only someone who has them can read it.

use std::collections::{BTreeSet, HashMap, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::{aead, hmac};
use serde::{Deserialize, Serialize};

use super::event::Event;
use crate::model::digest::{random_word, sha256, slow_hash};
use crate::model::fault::{Fault, Result};
use crate::model::secrets::sources::{self, Source};
use crate::model::secrets::{self, FreeText};
use crate::model::{Value, to_value};

/// One file.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PrivateFile {
    /// Set if the secrets of earlier files have no part in this one's key, because one of them has changed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    has_new_key: bool,
    /// The secrets that the key has gained with this file.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    sources: Vec<Fingerprint>,
    #[serde(flatten)]
    plain: Option<Content>,
    /// A nonce, a dot, and the content in base64.
    #[serde(skip_serializing_if = "Option::is_none")]
    encrypted: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Fingerprint {
    source: Source,
    hash: String,
}

#[derive(Serialize, Deserialize)]
struct Content {
    event: Value,
    /// So that a later process masks them too.
    secrets: BTreeSet<String>,
}

/// Gets a secret again. `None` if nobody has given it.
pub type SecretLookup<'a> = &'a dyn Fn(&Source) -> Result<Option<Value>>;

pub struct RunKey {
    salt: String,
    /// Empty until the run has read a secret.
    key: Vec<u8>,
    sources: HashSet<Source>,
    /// How many of the secrets that this process has read were looked at.
    seen: usize,
    slow_hashes: HashMap<String, [u8; 32]>,
    /// The secrets that differ from those in the key. While there are any, nothing can be decrypted.
    pub changed: Vec<Source>,
}

impl RunKey {
    pub fn new(run: &str) -> Self {
        Self {
            salt: run.to_owned(),
            key: Vec::new(),
            sources: HashSet::new(),
            seen: 0,
            slow_hashes: HashMap::new(),
            changed: Vec::new(),
        }
    }

    fn start_new_key(&mut self) {
        *self = Self { slow_hashes: std::mem::take(&mut self.slow_hashes), ..Self::new(&self.salt) };
    }

    /// Gives the secret's fingerprint.
    fn add(&mut self, source: Source, value: &Value) -> Fingerprint {
        let hash = self.slow_hashes.entry(value.to_string()).or_insert_with_key(|text| slow_hash(text, &self.salt));
        self.key = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, hash), &self.key).as_ref().to_vec();
        self.sources.insert(source.clone());
        Fingerprint { source, hash: sha256([b"fingerprint", &hash[..]].concat()) }
    }

    fn cipher(&self) -> Option<aead::LessSafeKey> {
        aead::UnboundKey::new(&aead::CHACHA20_POLY1305, &self.key).ok().map(aead::LessSafeKey::new)
    }

    /// Whether this process has read a secret that no file tells of yet.
    pub fn is_behind(&self) -> bool {
        !self.changed.is_empty() || sources::read_after(self.seen).iter().any(|(it, _)| !self.sources.contains(it))
    }

    pub fn write(&mut self, event: &Event) -> Result<PrivateFile> {
        let mut file = PrivateFile { has_new_key: !self.changed.is_empty(), ..PrivateFile::default() };
        if file.has_new_key {
            self.start_new_key();
        }
        for (source, value) in sources::read_after(self.seen) {
            self.seen += 1;
            if !self.sources.contains(&source) {
                file.sources.push(self.add(source, &value));
            }
        }
        let event = to_value(event);
        let content =
            Content { secrets: secrets::texts_in(&event).iter().flat_map(|it| secrets::found_in(it)).collect(), event };
        let Some(cipher) = self.cipher() else { return Ok(PrivateFile { plain: Some(content), ..file }) };
        let nonce = random_word(aead::NONCE_LEN);
        let mut bytes = to_value(content).to_string().into_bytes();
        aead::Nonce::try_assume_unique_for_key(nonce.as_bytes())
            .and_then(|nonce| cipher.seal_in_place_append_tag(nonce, aead::Aad::empty(), &mut bytes))
            .map_err(|_| Fault::new("a record is too large to encrypt"))?;
        Ok(PrivateFile { encrypted: Some(format!("{nonce}.{}", BASE64_STANDARD.encode(bytes))), ..file })
    }

    /// Files must be read in the order in which they were written. `None` if this one needs a secret that has changed.
    pub fn read(&mut self, file: PrivateFile, lookup: SecretLookup<'_>) -> Result<Option<Event>> {
        if file.has_new_key {
            self.start_new_key();
        }
        for Fingerprint { source, hash } in file.sources {
            if lookup(&source)?.is_none_or(|value| self.add(source.clone(), &value).hash != hash) {
                self.changed.push(source);
            }
        }
        let Some(mut content) = file.plain.or_else(|| self.decrypt(&file.encrypted?)) else { return Ok(None) };
        content.secrets.iter().for_each(|secret| secrets::remember(secret));
        content.event.rewrite(&|text| with_parameters(text, lookup));
        Ok(serde_json::from_value(content.event).ok())
    }

    fn decrypt(&self, encrypted: &str) -> Option<Content> {
        let (nonce, body) = encrypted.split_once('.')?;
        let nonce = aead::Nonce::try_assume_unique_for_key(nonce.as_bytes()).ok()?;
        let mut bytes = BASE64_STANDARD.decode(body).ok()?;
        serde_json::from_slice(self.cipher()?.open_in_place(nonce, aead::Aad::empty(), &mut bytes).ok()?).ok()
    }
}

/// A file that is not encrypted may have a parameter's name in the place of its value: between two NULs, in private-use
/// characters.
fn with_parameters(text: &str, lookup: SecretLookup<'_>) -> String {
    let value_of = |spelt: &str| {
        let name = spelt.chars().map(|it| char::from_u32(u32::from(it).checked_sub(0xe000)?)).collect::<Option<_>>()?;
        let value = lookup(&Source::Parameter { name }).ok()??;
        Some(value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned()))
    };
    let names = text.split('\0').skip(1).filter_map(|spelt| Some((format!("\0{spelt}\0"), value_of(spelt)?)));
    names.fold(text.to_owned(), |text, (placeholder, value)| text.replace(&placeholder, &value))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The last file's event, as text.
    fn read(run: &str, files: &[&str], word: &str) -> Option<String> {
        let mut run_key = RunKey::new(run);
        let mut read = |file| run_key.read(serde_json::from_str(file).unwrap(), &|_| Ok(Some(word.into()))).unwrap();
        let events: Vec<Option<Event>> = files.iter().map(|file| read(file)).collect();
        events.last()?.as_ref().map(|event| to_value(event).to_string())
    }

    #[test]
    fn a_stored_encrypted_record_opens_only_with_its_secret() {
        let files = [
            include_str!("../../tests/fixtures/v1/encrypted/record-1.json"),
            include_str!("../../tests/fixtures/v1/encrypted/record-4.json"),
        ];
        assert!(read("20261230-040337-b2vr", &files, "sample-word").unwrap().contains("SAMPLE-WORD"));
        assert_eq!(read("20261230-040337-b2vr", &files, "other-word"), None);
    }

    #[test]
    fn a_stored_record_with_a_placeholder_gets_its_parameter_back() {
        let file = include_str!("../../tests/fixtures/v1/runs/20261225-075110-7smt/private/record-8.json");
        assert!(read("20261225-075110-7smt", &[file], "given-again").unwrap().contains("given-again"));
    }
}
