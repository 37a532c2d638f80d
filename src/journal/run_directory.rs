//! Where runs are kept: `runs/<id>/` under the state directory.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::chain::{Chain, Record};
use super::event::{Event, RunStart};
use crate::model::digest::{ALPHABET, random_word};
use crate::model::fault::{Fault, Result};

#[derive(Clone, Debug)]
pub struct RunDirectory {
    pub id: String,
    pub path: PathBuf,
}

/// Ids sort by time, since a host's history has nothing else to tell an earlier run from a later one.
fn id_at(time: jiff::Timestamp) -> String {
    let millis = time.subsec_millisecond().unsigned_abs() as usize;
    let [high, low] = [millis / ALPHABET.len(), millis % ALPHABET.len()].map(|digit| char::from(ALPHABET[digit]));
    format!("{}-{high}{low}{}", time.strftime("%Y%m%d-%H%M%S"), random_word(2))
}

impl RunDirectory {
    /// A directory for a new run, not yet on disk.
    pub fn fresh(state_dir: &Path) -> Self {
        Self::named(state_dir, id_at(jiff::Timestamp::now()))
    }

    fn named(state_dir: &Path, id: String) -> Self {
        Self { path: state_dir.join("runs").join(&id), id }
    }

    pub fn create(&self) -> Result<()> {
        let created = DirBuilder::new().recursive(true).mode(0o700).create(self.private());
        created.and_then(|()| sync_parent(&self.path)).map_err(|error| Fault::io("create", &self.path, &error))
    }

    /// Every run that has a journal, oldest first.
    pub fn all(state_dir: &Path) -> Result<Vec<Self>> {
        let runs = state_dir.join("runs");
        let entries = match std::fs::read_dir(&runs) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(|error| Fault::io("read", &runs, &error))?,
        };
        let mut all: Vec<Self> =
            entries.flatten().map(|entry| Self::named(state_dir, entry.file_name().to_string_lossy().into())).collect();
        all.retain(|run| run.journal().is_file());
        // The ids of an earlier release order runs only to the second.
        all.sort_by_cached_key(|run| (run.id.get(..15).map(str::to_owned), run.started()));
        Ok(all)
    }

    /// `None` until its journal has a record.
    pub fn started(&self) -> Option<jiff::Timestamp> {
        self.first_record().map(|record| record.time)
    }

    pub fn start(&self) -> Option<RunStart> {
        let Event::RunStarted(start) = self.first_record()?.event else { return None };
        Some(*start)
    }

    pub fn first_record(&self) -> Option<Record> {
        let mut line = Vec::new();
        BufReader::new(File::open(self.journal()).ok()?).read_until(b'\n', &mut line).ok()?;
        Record::parse(&line)
    }

    /// The last record, if the journal is so large that it is better not read whole.
    pub fn last_of_many_records(&self) -> Option<Record> {
        const LARGE: i64 = 1 << 20;
        let mut file = File::open(self.journal()).ok()?;
        let mut tail = Vec::new();
        file.seek(SeekFrom::End(-LARGE)).and_then(|_| file.read_to_end(&mut tail)).ok()?;
        Record::parse(tail.split_inclusive(|byte| *byte == b'\n').next_back()?)
    }

    pub fn journal(&self) -> PathBuf {
        self.path.join("journal.jsonl")
    }

    pub fn private(&self) -> PathBuf {
        self.path.join("private")
    }

    /// Beside `runs/`, since a snapshot holds every Secret of the cluster and no later command needs it.
    pub fn snapshots(&self) -> PathBuf {
        self.path.ancestors().nth(2).unwrap_or(&self.path).join("snapshots").join(&self.id)
    }

    /// A download that was cut short has another extension.
    pub fn has_snapshot(&self) -> bool {
        let mut files = std::fs::read_dir(self.snapshots()).into_iter().flatten().flatten();
        files.any(|file| file.path().extension().is_some_and(|extension| extension == "db"))
    }

    /// Deletes the run with its snapshots.
    pub fn delete(&self) -> Result<()> {
        let delete = |path: &PathBuf| std::fs::remove_dir_all(path).map_err(|error| Fault::io("delete", path, &error));
        [self.snapshots(), self.private(), self.path.clone()].iter().filter(|path| path.exists()).try_for_each(delete)
    }

    pub fn chain(&self) -> Result<Chain> {
        Chain::read(&std::fs::read(self.journal()).map_err(|error| Fault::io("read", &self.journal(), &error))?)
    }

    /// Whether a process on this machine is writing the journal now.
    pub fn is_in_use(&self) -> bool {
        File::open(self.journal())
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(std::fs::TryLockError::WouldBlock)))
    }
}

/// Replaces a file whole or not at all, readable by its owner alone.
pub fn write_private(path: &Path, content: &[u8]) -> Result<()> {
    replace_file(path, content, |_| Ok(()))
}

/// Replaces a file whole or not at all. `prepare` may set the new file's mode and owner first.
pub fn replace_file(path: &Path, content: &[u8], prepare: impl FnOnce(&File) -> std::io::Result<()>) -> Result<()> {
    let draft = path.with_file_name(format!(".runbook-{}", random_word(8)));
    let written = (|| {
        let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&draft)?;
        file.write_all(content)?;
        prepare(&file)?;
        file.sync_all()?;
        std::fs::rename(&draft, path)?;
        sync_parent(path)
    })();
    written.map_err(|error| {
        let _ = std::fs::remove_file(&draft);
        Fault::io("write", path, &error)
    })
}

pub fn sync_parent(path: &Path) -> std::io::Result<()> {
    File::open(path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new(".")))?.sync_all()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ids_of_one_second_sort_by_time() {
        let ids = Vec::from_iter((0..2000).map(|millis| id_at(jiff::Timestamp::from_millisecond(millis).unwrap())));
        assert!(ids.is_sorted() && ids.iter().all(|id| id.len() == "20261231-163737-h2k6".len()));
    }
}
