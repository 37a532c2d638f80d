//! The journal on disk: redacted for all to read, with secret data beside it in `private/`.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Journal;
use super::chain::{Chain, FORMAT, Record};
use super::event::Event;
use super::folder::{RunFolder, write_private};
use crate::model::digest::sha256;
use crate::model::fault::{Fault, Result};
use crate::model::secrets::{self, FreeText};
use crate::model::to_value;

/// The names and values of secret parameters, which are never stored, not even in `private/`.
#[derive(Clone, Default)]
pub struct Withheld(pub Vec<(String, String)>);

impl Withheld {
    fn strip(&self, text: &str) -> String {
        let mut longest_first: Vec<_> =
            self.0.iter().filter(|(_, value)| !value.trim().is_empty()).enumerate().collect();
        longest_first.sort_by_key(|(_, (_, value))| std::cmp::Reverse(value.len()));
        longest_first
            .iter()
            .fold(text.to_owned(), |text, (_, (name, value))| text.replace(value.trim(), &placeholder(name)))
    }

    /// A part of a secret parameter is masked again as soon as the parameter is given again.
    fn covers(&self, secret: &str) -> bool {
        self.0.iter().any(|(_, value)| value.contains(secret))
    }

    fn restore(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, (name, value)| text.replace(&placeholder(name), value.trim()))
    }
}

/// Spelt in private-use characters, so that no other secret can match a part of it.
fn placeholder(name: &str) -> String {
    let shifted = name.bytes().filter_map(|byte| char::from_u32(0xe000 + u32::from(byte)));
    std::iter::once('\0').chain(shifted).chain(['\0']).collect()
}

#[derive(Serialize, Deserialize)]
struct PrivateCopy {
    event: Event,
    /// So that a later process masks them too.
    secrets: Vec<String>,
}

pub struct FileJournal {
    folder: RunFolder,
    file: File,
    withheld: Withheld,
    /// What was there when it was opened. Later records are not kept in memory.
    chain: Chain,
    last: (usize, String),
    is_synced: bool,
    on_record: Box<dyn Fn(&Record) + Send>,
}

impl FileJournal {
    /// Opens the journal for one writer at a time. A damaged one is refused.
    pub fn open(folder: &RunFolder, withheld: Withheld, on_record: Box<dyn Fn(&Record) + Send>) -> Result<Self> {
        let path = folder.journal();
        let fault = |error| Fault::io("open", &path, &error);
        let mut file =
            OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(&path).map_err(fault)?;
        if matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
            return Err(Fault::new(format!("run {} is still going in another process on this machine", folder.id))
                .hint("wait for it, or stop it with Ctrl-C"));
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).and_then(|_| File::open(&folder.path)?.sync_all()).map_err(fault)?;
        let chain = Chain::read(&bytes)?;
        if let Some(damage) = chain.damage {
            return Err(damage.within(format!("{} cannot be trusted", path.display())));
        }
        let last = (chain.records.len(), chain.head().to_owned());
        Ok(Self { folder: folder.clone(), file, withheld, chain, last, is_synced: false, on_record })
    }

    pub fn folder(&self) -> &RunFolder {
        &self.folder
    }

    /// The hash of the last record.
    pub fn head(&self) -> &str {
        &self.last.1
    }

    /// The events that it was opened with, with their secrets back in place.
    pub fn events(&self) -> Result<Vec<Event>> {
        let restore = |record: &Record| {
            let Some(hash) = &record.private else { return Ok(record.event.clone()) };
            let path = self.private_path(record.seq);
            let bytes = std::fs::read(&path).ok().filter(|bytes| sha256(bytes) == *hash);
            let mut copy: PrivateCopy =
                bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()).ok_or_else(|| {
                    Fault::new(format!("{} is missing or was changed", path.display()))
                        .hint("copy the run's whole folder, `private/` included")
                })?;
            copy.secrets.iter().for_each(|secret| secrets::remember(secret));
            copy.event.rewrite(&|text| self.withheld.restore(text));
            Ok(copy.event)
        };
        self.chain.records.iter().map(restore).collect()
    }

    fn private_path(&self, seq: usize) -> PathBuf {
        self.folder.private().join(format!("record-{seq}.json"))
    }

    fn keep_private(&self, seq: usize, event: &Event) -> Result<String> {
        let mut event = event.clone();
        let found = std::cell::RefCell::new(std::collections::BTreeSet::new());
        event.rewrite(&|text| {
            let text = self.withheld.strip(text);
            found
                .borrow_mut()
                .extend(secrets::found_in(&text).into_iter().filter(|secret| !self.withheld.covers(secret)));
            text
        });
        let secrets = found.take().into_iter().collect();
        let text = to_value(PrivateCopy { event, secrets }).to_string();
        write_private(&self.private_path(seq), text.as_bytes())?;
        Ok(sha256(text))
    }
}

impl Journal for FileJournal {
    fn append(&mut self, event: &Event) -> Result<()> {
        let (seq, shown) = (self.last.0 + 1, event.redacted());
        let private = (event.carries_data() && shown != *event).then(|| self.keep_private(seq, event)).transpose()?;
        let prev = self.head().to_owned();
        let mut record = Record {
            format: FORMAT,
            seq,
            time: jiff::Timestamp::now(),
            event: shown,
            private,
            prev,
            hash: String::new(),
        };
        let line = record.seal();
        let written = (|| {
            if std::mem::replace(&mut self.chain.torn, true) {
                self.file.set_len(self.chain.whole_bytes as u64)?;
            }
            self.is_synced = false;
            self.file.write_all(line.as_bytes())
        })();
        written.map_err(|error| Fault::io("write the journal", &self.folder.journal(), &error))?;
        (self.chain.torn, self.chain.whole_bytes) = (false, self.chain.whole_bytes + line.len());
        (self.on_record)(&record);
        self.last = (seq, record.hash);
        Ok(())
    }

    fn sync(&mut self) -> Result<()> {
        if !self.is_synced {
            self.file.sync_data().map_err(|error| Fault::io("write the journal", &self.folder.journal(), &error))?;
            self.is_synced = true;
        }
        Ok(())
    }
}
