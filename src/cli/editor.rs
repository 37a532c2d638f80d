//! `runbook schema` and `runbook completions`

use clap::{Args, CommandFactory};

use super::Cli;
use super::exit::Exit;
use crate::report::{schema, terminal};

#[derive(Args)]
pub struct Completions {
    shell: clap_complete::Shell,
}

pub fn schema() -> Exit {
    terminal::json(&schema::runbook(), true);
    Exit::Done
}

pub fn completions(arguments: &Completions) -> Exit {
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut Cli::command(), "runbook", &mut script);
    terminal::verbatim(&script);
    Exit::Done
}
