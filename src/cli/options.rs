//! Flags that several commands share.

use std::io::Read;
use std::path::{Path, PathBuf};

use clap::{ArgAction, Args, ValueEnum};

use crate::model::fault::{Fault, Result};
use crate::model::shell::quote;
use crate::model::text::expand_home;

pub fn path(text: &str) -> Result<PathBuf, String> {
    Some(expand_home(text)).filter(|_| !text.is_empty()).ok_or("it is empty".to_owned())
}

/// `--out` replaces only a file of its own kind, known by how it starts. Any other is a slip of the hand.
pub fn require_replaceable(path: &Path, first_bytes: &str, kind: &str) -> Result<()> {
    let mut start = String::new();
    if !path.is_file() {
        return Ok(());
    }
    let read = std::fs::File::open(path).and_then(|file| file.take(16).read_to_string(&mut start));
    if read.is_ok() && (start.is_empty() || start.starts_with(first_bytes)) {
        return Ok(());
    }
    Err(Fault::new(format!("{} exists, and is not {kind}", path.display()))
        .hint("name another file, or delete it first"))
}

#[derive(Args)]
pub struct Globals {
    /// Where runs are stored [default: $RUNBOOK_STATE_DIR, else runbook/ in the XDG state directory]
    #[arg(long, global = true, value_name = "DIR", value_parser = path)]
    state_dir: Option<PathBuf>,
    /// Show each step's id, diff and live output. Twice, also connections and requests; three times, also scripts
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub verbose: u8,
}

impl Globals {
    pub fn is_verbose(&self) -> bool {
        self.verbose > 0
    }

    pub fn state_dir(&self) -> PathBuf {
        let variable = |name| std::env::var(name).ok().and_then(|value| path(&value).ok());
        let standard = || variable("XDG_STATE_HOME").unwrap_or(expand_home("~/.local/state")).join("runbook");
        let dir = self.state_dir.clone().or(variable("RUNBOOK_STATE_DIR")).unwrap_or_else(standard);
        std::path::absolute(&dir).unwrap_or(dir)
    }

    /// The command line that takes up a run.
    pub fn command_for(&self, verb: &str, run: &str) -> String {
        let dir =
            self.state_dir.as_ref().map(|_| format!(" --state-dir {}", quote(&self.state_dir().to_string_lossy())));
        format!("runbook {verb} {run}{}", dir.unwrap_or_default())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

#[derive(Args, Clone, Copy)]
pub struct OutputArgs {
    /// How to print the result
    #[arg(long = "output", value_name = "OUTPUT", value_enum, default_value = "text")]
    format: Format,
}

impl OutputArgs {
    pub fn is_json(self) -> bool {
        self.format == Format::Json
    }
}
