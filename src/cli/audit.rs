//! `runbook audit`

use clap::Subcommand;
use serde_json::json;

use super::exit::{Exit, Outcome};
use super::history::PastRun;
use super::options::{Globals, OutputArgs};
use crate::engine::inputs::Inputs;
use crate::model::fault::Fault;
use crate::model::to_value;
use crate::report::{self, terminal};

/// Enough of a hash that nobody can aim a rewrite at it.
const SHORTEST_HEAD: usize = 16;

#[derive(Subcommand)]
pub enum Command {
    /// Print who did what, with each command, diff, output and result
    Show {
        /// The run [default: the latest]
        run: Option<String>,
        #[command(flatten)]
        output: OutputArgs,
    },
    /// Check the hash chain, and name the first record that was edited, removed or reordered
    Verify {
        /// The run [default: the latest]
        run: Option<String>,
        /// The head that was printed at the end of the run; it detects a truncated or rewritten journal
        #[arg(long, value_name = "HASH", value_parser = head)]
        head: Option<String>,
        #[command(flatten)]
        output: OutputArgs,
    },
}

fn head(text: &str) -> Result<String, String> {
    let hash = text.trim().to_lowercase();
    let is_hash = hash.len() >= SHORTEST_HEAD && hash.chars().all(|digit| digit.is_ascii_hexdigit());
    if is_hash { Ok(hash) } else { Err(format!("give at least {SHORTEST_HEAD} hexadecimal digits")) }
}

pub fn run(command: Command, globals: &Globals) -> Outcome {
    match command {
        Command::Show { run, output } => {
            let chain = PastRun::find(globals, run.as_deref())?.chain;
            if output.is_json() {
                terminal::json(&to_value(&chain.records), true)
            } else {
                terminal::out(&report::audit::text(&chain.records))
            }
            if let Some(damage) = &chain.damage {
                terminal::err(&report::faults("warning", damage));
            }
            Ok(Exit::Done)
        }
        Command::Verify { run, head, output } => {
            Ok(verify(&PastRun::find(globals, run.as_deref())?, head.as_deref(), output))
        }
    }
}

fn verify(past: &PastRun, head: Option<&str>, output: OutputArgs) -> Exit {
    let chain = &past.chain;
    let id = &past.run_dir.id;
    let given_head =
        head.map(|head| chain.records.iter().find(|record| record.hash.starts_with(head)).map(|record| record.seq));
    let damage = chain.damage.clone().or_else(|| match given_head {
        Some(None) => Some(Fault::new("no record has the given head: the journal was truncated or rewritten")),
        _ if chain.records.is_empty() => Some(Fault::new("the journal has no records")),
        _ => Inputs::load(&past.run_dir, &past.state.start.inputs_sha256).err(),
    });
    if output.is_json() {
        let records = chain.records.len();
        let problem = damage.as_ref().map(|damage| &damage.message);
        terminal::json(
            &json!({
                "run": id,
                "intact": damage.is_none(),
                "problem": problem,
                "records": records,
                "head": chain.head(),
                "torn": chain.torn,
            }),
            true,
        );
    } else if let Some(damage) = &damage {
        terminal::out(&format!("Run {id}: {}.\n", damage.message));
    } else {
        terminal::out(&format!("Run {id}: all {} records are intact.\nHead: {}\n", chain.records.len(), chain.head()));
        let later = given_head.flatten().filter(|seq| *seq < chain.records.len());
        terminal::out(
            &later
                .map(|seq| format!("The given head is record {seq}; it does not verify the later records.\n"))
                .unwrap_or_default(),
        );
        terminal::out(if chain.torn { "The last line is incomplete, as after a crash, and is ignored.\n" } else { "" });
    }
    if damage.is_some() { Exit::RolledBackOrFound } else { Exit::Done }
}
