//! Ansible Vault: whole files, and single values.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use ctr::cipher::{KeyIvInit, StreamCipher};
use ring::{hmac, pbkdf2};

use crate::local::file::read_text;
use crate::local::program;
use crate::model::document::Document;
use crate::model::fault::{Fault, Result};
use crate::model::secrets;

const HEADER: &str = "$ANSIBLE_VAULT;";
const ROUNDS: std::num::NonZeroU32 = std::num::NonZeroU32::new(10_000).expect("it is not zero");

/// The operator's passwords. A file is read, or run, only once something needs it.
#[derive(Clone, Default)]
pub struct Vault {
    files: Vec<PasswordFile>,
    typed: Vec<String>,
    read: Arc<OnceLock<Result<Vec<String>>>>,
}

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct PasswordFile {
    pub path: PathBuf,
    /// The label in `--vault-id LABEL@FILE`.
    pub id: Option<String>,
}

/// A file's text, and whether it was encrypted.
pub struct Opened {
    pub text: String,
    pub was_encrypted: bool,
}

impl PasswordFile {
    fn read(&self) -> Result<String> {
        let is_client = self.path.file_stem().is_some_and(|stem| stem.to_string_lossy().ends_with("-client"));
        let id = ["--vault-id", self.id.as_deref().unwrap_or("default")];
        let text = if program::is_program(&self.path) {
            program::output(program::at(&self.path).args(id.iter().filter(|_| is_client)), self.path.display())?
        } else {
            read_text(&self.path)?
        };
        Some(text.trim_ascii().to_owned()).filter(|password| !password.is_empty()).ok_or_else(|| {
            Fault::new(format!("{} gives an empty vault password", self.path.display())).hint("put the password in it")
        })
    }
}

impl Vault {
    pub fn new(files: Vec<PasswordFile>, typed: Vec<String>) -> Self {
        Self { files, typed, read: Arc::default() }
    }

    pub fn files(&self) -> &[PasswordFile] {
        &self.files
    }

    pub fn open(&self, path: &Path) -> Result<Opened> {
        let text = Document::read(path)?.text;
        if !text.trim_start().starts_with(HEADER) {
            return Ok(Opened { text, was_encrypted: false });
        }
        let bytes = self.decrypt(&text).map_err(|fault| fault.within(path.display()))?;
        Ok(Opened { text: Document::of(path, &bytes)?.text, was_encrypted: true })
    }

    /// An inline value, which is a secret from now on.
    pub fn reveal(&self, envelope: &str) -> Result<String> {
        let text = String::from_utf8_lossy(&self.decrypt(envelope)?).into_owned();
        secrets::remember(&text);
        Ok(text)
    }

    fn decrypt(&self, envelope: &str) -> Result<Vec<u8>> {
        let sealed = Sealed::parse(envelope).ok_or_else(|| {
            Fault::new("its Ansible Vault text is damaged").hint("check it with `ansible-vault view`, or restore it")
        })?;
        let read = self.read.get_or_init(|| self.files.iter().map(PasswordFile::read).collect()).clone()?;
        if read.is_empty() && self.typed.is_empty() {
            return Err(Fault::new("it is encrypted with Ansible Vault, and no password was given")
                .hint("add --vault-password-file FILE, or --ask-vault-pass"));
        }
        self.typed.iter().chain(&read).find_map(|password| sealed.open(password)).ok_or_else(|| {
            Fault::new("the vault password does not decrypt it").hint("give the right one with --vault-password-file")
        })
    }
}

struct Sealed {
    salt: Vec<u8>,
    tag: Vec<u8>,
    ciphertext: Vec<u8>,
}

impl Sealed {
    fn parse(envelope: &str) -> Option<Self> {
        let (header, body) = envelope.trim().strip_prefix(HEADER)?.split_once(char::is_whitespace)?;
        if header.split(';').nth(1)? != "AES256" {
            return None;
        }
        let body = hex::decode(body.split_whitespace().collect::<String>()).ok()?;
        let mut parts = body.split(|byte| *byte == b'\n').map(|part| hex::decode(part).ok());
        Some(Self { salt: parts.next()??, tag: parts.next()??, ciphertext: parts.next()?? })
    }

    fn open(&self, password: &str) -> Option<Vec<u8>> {
        let mut keys = [0; 80];
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ROUNDS, &self.salt, password.as_bytes(), &mut keys);
        hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, &keys[32..64]), &self.ciphertext, &self.tag).ok()?;
        let mut plain = self.ciphertext.clone();
        ctr::Ctr128BE::<aes::Aes256>::new_from_slices(&keys[..32], &keys[64..]).ok()?.apply_keystream(&mut plain);
        plain.truncate(plain.len().checked_sub(usize::from(*plain.last()?))?);
        Some(plain)
    }
}
