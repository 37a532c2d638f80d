//! What needs no host: bad input, the catalogue, the docs and the stored formats.

mod ansible;
mod architecture;
mod bad_input;
mod editor;
mod formats;
mod inventories;
mod limits;
mod manual;
mod shipped;
#[path = "../support/mod.rs"]
mod support;

use std::process::Command;

/// Runs a command line in the project's directory.
fn runbook(line: &str) -> support::Ran {
    support::run(Command::new(support::RUNBOOK).args(line.split_whitespace()).current_dir(env!("CARGO_MANIFEST_DIR")))
}

/// A scratch directory that is also `$HOME`.
struct Directory(tempfile::TempDir);

impl Directory {
    fn with(files: &[(&str, &str)]) -> Self {
        let directory = Self(tempfile::TempDir::new().unwrap());
        files.iter().for_each(|(name, text)| directory.write(name, text));
        directory
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.0.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).and_then(|()| std::fs::write(path, content)).unwrap();
    }

    fn sh(&self, script: &str) -> String {
        support::run(Command::new("sh").args(["-ec", script]).current_dir(&self.0)).exits(0).stdout.trim().to_owned()
    }

    fn runbook(&self, line: &str) -> support::Ran {
        support::run(
            Command::new(support::RUNBOOK)
                .args(line.split_whitespace())
                .current_dir(&self.0)
                .env("HOME", self.0.path()),
        )
    }
}
