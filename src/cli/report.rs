//! `runbook report`

use std::path::PathBuf;

use clap::Args;

use super::exit::{Exit, Outcome};
use super::history::PastRun;
use super::options::{self, Globals};
use crate::journal::run_directory::write_private;
use crate::report::{html, terminal};

#[derive(Args)]
pub struct Arguments {
    /// The run [default: the latest]
    run: Option<String>,
    /// The page to write
    #[arg(long, value_name = "FILE.html", value_parser = options::path)]
    out: PathBuf,
}

pub fn run(arguments: &Arguments, globals: &Globals) -> Outcome {
    let past = PastRun::find(globals, arguments.run.as_deref())?;
    options::require_replaceable(&arguments.out, "<!doctype html>", "a report")?;
    let page = html::page(&past.chain, &past.state, past.status())?;
    write_private(&arguments.out, page.as_bytes())?;
    terminal::out(&format!("Wrote {}.\n", arguments.out.display()));
    Ok(Exit::Done)
}
