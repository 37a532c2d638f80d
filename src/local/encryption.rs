//! Encrypts and decrypts files in age's format, with age and SSH keys.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::Arc;

use age::secrecy::ExposeSecret;
use age::stream::{StreamReader, StreamWriter};
use age::{DecryptError, EncryptError, Identity, Recipient};
use age_core::format::{FileKey, Stanza};

use super::file::read_text;
use crate::model::document::Document;
use crate::model::fault::{Fault, Result};
use crate::model::text::expand_home;

/// What every encrypted file starts with.
pub const MAGIC: &[u8] = b"age-encryption.org/";

const USE_A_PUBLIC_KEY: &str =
    "give a public key that starts with age1, ssh-ed25519 or ssh-rsa, or a file of such keys";

/// The public keys in a list of keys and files, separated by commas. SSH keys lose their comments.
pub fn public_keys(list: &str) -> Result<Vec<String>> {
    let mut keys = Vec::new();
    for item in list.split([',', '\n']).map(str::trim).filter(|item| !item.is_empty()) {
        let path = expand_home(item);
        if !path.exists() {
            keys.push(checked(item)?);
            continue;
        }
        let text = Document::read(&path)?.text;
        let lines = text.lines().map(str::trim).zip(1..);
        let before = keys.len();
        for (line, number) in lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#')) {
            keys.push(checked(line).map_err(|fault| fault.within(format!("{}:{number}", path.display())))?);
        }
        if keys.len() == before {
            return Err(Fault::new(format!("{} contains no key", path.display())).hint(USE_A_PUBLIC_KEY));
        }
    }
    if keys.is_empty() {
        return Err(Fault::new("it is empty").hint("if it came from a shell variable, check that it is set"));
    }
    Keys::encrypt(&keys, io::sink()).map(|_| keys)
}

fn is_private_key(text: &str) -> bool {
    text.to_uppercase().contains("AGE-SECRET-KEY") || text.contains("PRIVATE KEY")
}

/// A fault never quotes the text, which may be a private key.
fn checked(text: &str) -> Result<String> {
    if is_private_key(text) {
        return Err(Fault::new("this is a private key")
            .hint("give its public key, which `age-keygen -y FILE` or `ssh-keygen -y -f FILE` prints"));
    }
    let key = text.split_whitespace().take(2).collect::<Vec<_>>().join(" ");
    let key = if key.starts_with("AGE1") { key.to_lowercase() } else { key };
    recipient(&key).map(|_| key)
}

#[allow(deprecated, reason = "they are not post-quantum, but they are the keys that people have")]
fn recipient(key: &str) -> Result<Box<dyn Recipient>> {
    fn parse<R: Recipient + std::str::FromStr + 'static>(key: &str) -> Option<Box<dyn Recipient>> {
        Some(Box::new(key.parse::<R>().ok()?))
    }
    let parsers = [parse::<age::x25519::Recipient>, parse::<age::pq::Recipient>, parse::<age::ssh::Recipient>];
    parsers.into_iter().find_map(|parse| parse(key)).ok_or_else(|| {
        let looks_like_a_key = ["age1", "ssh-", "ecdsa-", "sk-"].iter().any(|start| key.starts_with(start));
        let problem = if looks_like_a_key {
            "this public key is damaged, or of a kind that age does not support"
        } else {
            "this is neither a public key nor the path of a file that exists"
        };
        Fault::new(problem).hint(USE_A_PUBLIC_KEY)
    })
}

/// Keeps the key of the file, so that its writer can verify it without anybody's private key.
struct Observed<'a> {
    recipient: Box<dyn Recipient>,
    file_key: &'a OnceCell<FileKey>,
}

fn copy(key: &FileKey) -> FileKey {
    FileKey::new(Box::new(*key.expose_secret()))
}

impl Recipient for Observed<'_> {
    fn wrap_file_key(&self, key: &FileKey) -> Result<(Vec<Stanza>, HashSet<String>), EncryptError> {
        self.file_key.get_or_init(|| copy(key));
        self.recipient.wrap_file_key(key)
    }
}

struct KnownFileKey(Option<FileKey>);

impl Identity for KnownFileKey {
    fn unwrap_stanza(&self, _: &Stanza) -> Option<Result<FileKey, DecryptError>> {
        self.0.as_ref().map(copy).map(Ok)
    }
}

/// What decrypts files.
#[derive(Clone)]
pub struct Keys(Arc<Vec<Box<dyn Identity + Send + Sync>>>);

impl Keys {
    /// Gives the writer, and what decrypts this one file.
    pub fn encrypt<W: Write>(public_keys: &[String], output: W) -> Result<(StreamWriter<W>, Self)> {
        let file_key = OnceCell::new();
        let observed = |key: &String| Ok(Observed { recipient: recipient(key)?, file_key: &file_key });
        let recipients = public_keys.iter().map(observed).collect::<Result<Vec<_>>>()?;
        let encryptor = age::Encryptor::with_recipients(recipients.iter().map(|it| it as &dyn Recipient));
        let encryptor = encryptor.map_err(|error| {
            Fault::new(format!("these keys cannot be used together: {error}"))
                .hint("give only post-quantum keys, or none of them")
        })?;
        let writer = encryptor.wrap_output(output).map_err(|error| Fault::new(error.to_string()))?;
        Ok((writer, Self(Arc::new(vec![Box::new(KnownFileKey(file_key.get().map(copy)))]))))
    }

    /// Reads a file of age identities, or an SSH private key. `unlock` gives the text of one that has a passphrase.
    pub fn read(path: &Path, unlock: impl Fn() -> Option<String>) -> Result<Self> {
        let name = path.display();
        if is_private_key(&name.to_string()) {
            return Err(
                Fault::new("`identity` is a private key itself").hint("give the path of the file that holds it")
            );
        }
        let text = read_text(path).map_err(|fault| match fault.hint {
            Some(_) if !path.is_file() => fault,
            _ => fault.hint("if it has an age passphrase, decrypt a copy with `age -d` first"),
        })?;
        let text: String =
            text.lines().map(str::trim).filter(|it| !it.is_empty()).map(|it| format!("{it}\n")).collect();
        let as_ssh_key = |text: &str| age::ssh::Identity::from_buffer(text.as_bytes(), None).ok();
        let key = match as_ssh_key(&text) {
            Some(age::ssh::Identity::Encrypted(_)) => unlock().and_then(|text| as_ssh_key(&text)).ok_or_else(|| {
                Fault::new(format!("the key {name} has a passphrase")).hint(
                    "run this on a terminal and type it, or name a copy of the key without one: ssh-keygen -p -f COPY",
                )
            })?,
            Some(age::ssh::Identity::Unsupported(_)) => {
                return Err(Fault::new(format!("age cannot decrypt with the kind of SSH key in {name}"))
                    .hint("name the Ed25519 or RSA key that the backup was encrypted to, in OpenSSH's format"));
            }
            Some(key) => key,
            None => {
                let file = age::IdentityFile::from_buffer(text.as_bytes()).ok();
                let keys = file.and_then(|file| file.into_identities().ok()).filter(|keys| !keys.is_empty());
                return keys.map(|keys| Self(Arc::new(keys))).ok_or_else(|| {
                    Fault::new(format!("{name} is not a private key"))
                        .hint("name a file from age-keygen, or an SSH private key; not the .pub file")
                });
            }
        };
        Ok(Self(Arc::new(vec![Box::new(key)])))
    }

    pub fn decrypt<R: Read>(&self, input: R) -> Result<StreamReader<R>, DecryptError> {
        age::Decryptor::new(input)?.decrypt(self.0.iter().map(|key| key.as_ref() as &dyn Identity))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/v2");

    fn encrypted(list: &str) -> (Vec<u8>, Keys) {
        let (mut writer, own) = Keys::encrypt(&public_keys(list).unwrap(), Vec::new()).unwrap();
        writer.write_all(b"text").unwrap();
        (writer.finish().unwrap(), own)
    }

    fn decrypted(keys: &Keys, file: &[u8]) -> Option<String> {
        io::read_to_string(keys.decrypt(file).ok()?).ok()
    }

    #[test]
    fn each_recipient_and_the_writer_can_decrypt_however_the_key_files_were_saved() {
        let directory = tempfile::tempdir().unwrap();
        let as_windows_saves = |name: &str| {
            let text = std::fs::read_to_string(format!("{FIXTURES}/{name}")).unwrap();
            let path = directory.path().join(name);
            std::fs::write(&path, format!("\u{feff}\n{text}\n").replace('\n', " \r\n")).unwrap();
            path
        };
        let list = format!("{}, {}", as_windows_saves("age.pub").display(), as_windows_saves("ssh.pub").display());
        let (file, own) = encrypted(&list);
        for keys in ["age", "ssh"].map(|name| Keys::read(&as_windows_saves(name), || None).unwrap()) {
            assert_eq!(decrypted(&keys, &file).unwrap(), "text");
        }
        assert_eq!(decrypted(&own, &file).unwrap(), "text");
        assert_eq!(decrypted(&own, &encrypted(&list).0), None);
    }

    #[test]
    fn what_is_no_public_key_is_refused_and_never_quoted() {
        let private = std::fs::read_to_string(format!("{FIXTURES}/age")).unwrap();
        let cases = [
            (" , ".to_owned(), "it is empty"),
            ("age1misspelt".to_owned(), "of a kind that age does not support"),
            ("missing.pub".to_owned(), "nor the path of a file that exists"),
            (private.lines().last().unwrap().to_owned(), "this is a private key"),
            (format!("{FIXTURES}/age"), "age:3: this is a private key"),
            (format!("{FIXTURES}/ssh"), "ssh:1: this is a private key"),
        ];
        for (list, end) in cases {
            let message = public_keys(&list).unwrap_err().message;
            assert!(message.ends_with(end) && !message.contains("SECRET"), "{message}");
        }
        let public = Keys::read(format!("{FIXTURES}/ssh.pub").as_ref(), || None).err().unwrap();
        assert!(public.message.ends_with("is not a private key"));
    }
}
