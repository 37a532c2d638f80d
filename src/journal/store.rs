//! The journal on disk: redacted for all to read, with secret data beside it in `private/`.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use super::Journal;
use super::chain::{Chain, FORMAT, Record};
use super::event::Event;
use super::private::{RunKey, SecretLookup};
use super::run_directory::{RunDirectory, write_private};
use crate::model::digest::sha256;
use crate::model::fault::{Fault, Result};
use crate::model::secrets::sources::Source;
use crate::model::secrets::{FreeText, MASK};
use crate::model::to_value;

pub struct FileJournal {
    run_dir: RunDirectory,
    file: File,
    run_key: RunKey,
    /// What was there when it was opened. Later records are not kept in memory.
    chain: Chain,
    last: (usize, String),
    is_synced: bool,
    on_record: Box<dyn Fn(&Record) + Send>,
}

impl FileJournal {
    /// Opens the journal for one writer at a time. A damaged one is refused.
    pub fn open(run_dir: &RunDirectory, on_record: Box<dyn Fn(&Record) + Send>) -> Result<Self> {
        let path = run_dir.journal();
        let fault = |error| Fault::io("open", &path, &error);
        let mut file =
            OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(&path).map_err(fault)?;
        if matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
            return Err(Fault::new(format!("run {} is still running in another process on this machine", run_dir.id))
                .hint("wait for it, or stop it with Ctrl-C"));
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).and_then(|_| File::open(&run_dir.path)?.sync_all()).map_err(fault)?;
        let chain = Chain::read(&bytes)?;
        if let Some(damage) = chain.damage {
            return Err(damage.within(format!("{} cannot be trusted", path.display())));
        }
        let run = match chain.records.first().map(|record| &record.event) {
            Some(Event::RunStarted(start)) => &start.run,
            _ => &run_dir.id,
        };
        let run_key = RunKey::new(run);
        let last = (chain.records.len(), chain.head().to_owned());
        Ok(Self { run_dir: run_dir.clone(), file, run_key, chain, last, is_synced: false, on_record })
    }

    pub fn run_dir(&self) -> &RunDirectory {
        &self.run_dir
    }

    /// The hash of the last record.
    pub fn head(&self) -> &str {
        &self.last.1
    }

    /// The events that it was opened with, with their secrets back in place.
    pub fn events(&mut self, lookup: SecretLookup<'_>) -> Result<Vec<Event>> {
        let mut events = Vec::new();
        for record in &self.chain.records {
            let Some(hash) = &record.private else {
                events.push(record.event.clone());
                continue;
            };
            let path = self.private_path(record.seq);
            let bytes = std::fs::read(&path).ok().filter(|bytes| sha256(bytes) == *hash);
            let file = bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()).ok_or_else(|| {
                Fault::new(format!("{} is missing or was changed", path.display()))
                    .hint("copy the run's whole directory, including `private/`, or end the run with `runbook abandon`")
            })?;
            events.push(self.run_key.read(file, lookup)?.unwrap_or_else(|| without_secrets(&record.event)));
        }
        Ok(events)
    }

    /// The secrets that `events` was given wrong, or not at all.
    pub fn changed_secrets(&self) -> &[Source] {
        &self.run_key.changed
    }

    fn private_path(&self, seq: usize) -> PathBuf {
        self.run_dir.private().join(format!("record-{seq}.json"))
    }

    fn keep_private(&mut self, seq: usize, event: &Event) -> Result<String> {
        let text = to_value(self.run_key.write(event)?).to_string();
        write_private(&self.private_path(seq), text.as_bytes())?;
        Ok(sha256(text))
    }
}

/// A redacted event, whose masks must never be taken for values.
fn without_secrets(event: &Event) -> Event {
    let mut event = event.clone();
    if let Event::TaskStarted { intent, .. } = &mut event {
        intent.request.is_incomplete = to_value((&intent.request, &intent.memo)).to_string().contains(MASK);
        if let Some(undo) = &mut intent.undo {
            undo.is_incomplete = undo.unmasked().contains(MASK);
        }
    }
    event
}

impl Journal for FileJournal {
    fn append(&mut self, event: &Event) -> Result<()> {
        let seq = self.last.0 + 1;
        let shown = event.redacted();
        let is_opening = matches!(event, Event::RunStarted(_) | Event::LocksTaken { .. });
        let is_private = event.carries_data() && shown != *event || is_opening && self.run_key.is_behind();
        let private = is_private.then(|| self.keep_private(seq, event)).transpose()?;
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
        written.map_err(|error| Fault::io("write the journal", &self.run_dir.journal(), &error))?;
        self.chain.torn = false;
        self.chain.whole_bytes += line.len();
        (self.on_record)(&record);
        self.last = (seq, record.hash);
        Ok(())
    }

    fn sync(&mut self) -> Result<()> {
        if !self.is_synced {
            self.file.sync_data().map_err(|error| Fault::io("write the journal", &self.run_dir.journal(), &error))?;
            self.is_synced = true;
        }
        Ok(())
    }
}
