//! The command line.

mod abandon;
mod apply;
mod audit;
mod catalogue;
mod connection;
mod continuation;
mod diagnose;
mod editor;
mod exit;
mod history;
mod inspection;
mod inventories;
mod inventory;
mod options;
mod parameters;
mod plan;
mod prepare;
mod prompt;
mod prune;
mod report;
mod resume;
mod rollback;
mod runs;
mod session;
mod ssh_prompts;
mod status;
mod stored_run;
mod usage;
mod validate;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use tracing_subscriber::EnvFilter;

use crate::model::fault::Fault;
use crate::model::secrets;
use crate::report::terminal;
use exit::{Failure, Outcome};
use options::Globals;

/// Plans, runs, resumes and undoes the dangerous operations of a self-managed Kubernetes cluster.
#[derive(Parser)]
#[command(name = "runbook", version, after_help = exit::HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    globals: Globals,
}

#[derive(Subcommand)]
enum Command {
    /// Check, show the plan, ask, and run
    Apply(apply::Arguments),
    /// Show what `apply` would do, changing nothing
    Plan(plan::Arguments),
    /// Check runbooks without connecting to anything
    Validate(validate::Arguments),
    /// Continue an unfinished run
    Resume(resume::Arguments),
    /// Undo a run's reversible changes
    Rollback(rollback::Arguments),
    /// End a stopped run without undoing anything, and release its locks
    Abandon(abandon::Arguments),
    /// Show the hosts, etcd and the API servers, and what to do next
    Status(status::Arguments),
    /// Check for all known problems, and show the command that fixes each
    Diagnose(diagnose::Arguments),
    /// List past runs
    Runs(options::OutputArgs),
    /// Delete finished runs, and the files that they left on the hosts
    Prune(prune::Arguments),
    /// Read or verify a run's audit log
    #[command(subcommand)]
    Audit(audit::Command),
    /// Write a run as one HTML page
    Report(report::Arguments),
    /// Show an inventory as runbook parses it
    Inventory(inventory::Arguments),
    /// List the built-in runbooks
    List(options::OutputArgs),
    /// Describe a runbook
    Show(catalogue::Show),
    /// Describe the typed actions
    Actions(catalogue::Actions),
    /// Print the JSON Schema of a runbook file, for an editor
    Schema(options::OutputArgs),
    /// Print a shell completion script
    Completions(editor::Completions),
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let Cli { command, globals } = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => match usage::explain(&error, Cli::command()) {
            Some(fault) => return ExitCode::from(Failure::from(fault).report() as u8),
            None => error.exit(),
        },
    };
    let level = match globals.verbose {
        0 | 1 => "runbook=warn",
        2 => "runbook=debug",
        _ => "runbook=trace",
    };
    tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::new(level))
        .without_time()
        .with_ansi(false)
        .with_target(false)
        .with_writer(|| terminal::Log)
        .init();
    // Each host takes a file descriptor, and the soft limit is often 1,024.
    let _ = rlimit::increase_nofile_limit(1 << 16);
    secrets::never_mask(&globals.state_dir().to_string_lossy());
    // Their exit code tells what became of the cluster, whether or not anyone could read about it.
    let changes =
        matches!(command, Command::Apply(_) | Command::Resume(_) | Command::Rollback(_) | Command::Abandon(_));
    let outcome = match tokio::runtime::Runtime::new() {
        Ok(runtime) => {
            let outcome = runtime.block_on(Box::pin(dispatch(command, &globals)));
            // A prompt that nobody answered must not keep the process alive.
            runtime.shutdown_background();
            outcome
        }
        Err(error) => Err(Failure::refused(Fault::new(format!("cannot start: {error}")))),
    };
    let outcome = outcome.and_then(|exit| match terminal::output_error().filter(|_| !changes) {
        Some(error) => Err(Failure::refused(Fault::io("write", "standard output".as_ref(), error))),
        None => Ok(exit),
    });
    ExitCode::from(outcome.unwrap_or_else(Failure::report) as u8)
}

async fn dispatch(command: Command, globals: &Globals) -> Outcome {
    match command {
        Command::Apply(arguments) => apply::run(arguments, globals).await,
        Command::Plan(arguments) => plan::run(arguments, globals).await,
        Command::Validate(arguments) => validate::run(&arguments),
        Command::Resume(arguments) => resume::run(arguments, globals).await,
        Command::Rollback(arguments) => rollback::run(arguments, globals).await,
        Command::Abandon(arguments) => abandon::run(arguments, globals).await,
        Command::Status(arguments) => status::run(arguments).await,
        Command::Diagnose(arguments) => diagnose::run(arguments).await,
        Command::Runs(output) => runs::run(output, globals),
        Command::Prune(arguments) => prune::run(arguments, globals).await,
        Command::Audit(command) => audit::run(command, globals),
        Command::Report(arguments) => report::run(&arguments, globals),
        Command::Inventory(arguments) => inventory::run(&arguments),
        Command::List(output) => catalogue::list(output),
        Command::Show(arguments) => catalogue::show(&arguments),
        Command::Actions(arguments) => catalogue::actions(&arguments),
        Command::Schema(_) => Ok(editor::schema()),
        Command::Completions(arguments) => Ok(editor::completions(&arguments)),
    }
}
