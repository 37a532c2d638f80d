//! `run`: a shell command. What it does to the world is its author's word.

use super::user;
use crate::model::duration::HumanDuration;
use crate::model::fault::{Fault, Result};
use crate::model::secrets::{self, kubernetes};
use crate::model::text::whole_lines;
use crate::model::work::Output;
use crate::model::{Value, shell};
use crate::operations::context::{Reader, Writer, require};
use crate::operations::live_output;
use crate::shell::one_liner;
use crate::transport::host::Command;
use crate::transport::ssh::shell::Exit;

/// A changing command has no such limit: ending it half-way is its author's decision.
const READ_ONLY_TIMEOUT: HumanDuration = HumanDuration::seconds(600);
pub const BINARY_MARK: &str = "[binary output cut]";

fn of(cx: &Reader<'_>, prepare: fn(&str) -> String) -> Command {
    let request = cx.request;
    let script = prepare(request.args.as_str().unwrap_or_default());
    let command = Command {
        script,
        root: cx.root,
        env: request.env.clone(),
        stdin: request.stdin.clone(),
        timeout: request.timeout,
        printed: None,
    };
    user::wrap(cx, command)
}

/// Finds out before the first change whether the host's `sh` has an option that not every one has.
pub async fn require_shell_options(cx: &Reader<'_>) -> Result<()> {
    let sets_it = |line: &str| line.trim_start().starts_with("set -") && line.contains("pipefail");
    if !cx.request.args.as_str().unwrap_or_default().lines().any(sets_it) {
        return Ok(());
    }
    let trial = cx.inspect(one_liner!("sh -c 'set -o pipefail'")).await?;
    require(trial.rc == 0, || "this host's `sh` has no `set -o pipefail`".to_owned())
        .map_err(|fault| fault.hint("leave it out, or run the pipeline with `bash -o pipefail -c`"))
}

pub async fn read(cx: &Reader<'_>) -> Result<Output> {
    user::require_known(cx).await?;
    let command = of(cx, shell::stop_at_first_failure).timeout(cx.request.timeout.unwrap_or(READ_ONLY_TIMEOUT));
    live_output::shown(cx, &command, async |command| cx.host()?.probe(command).await).await.map(output)
}

pub async fn change(cx: &Writer<'_>) -> Result<Output> {
    run_job(cx, &of(cx, shell::stop_at_first_failure)).await
}

/// An undo goes on past a failing line, since it must cope with work that is half done.
pub async fn undo(cx: &Writer<'_>) -> Result<Output> {
    run_job(cx, &of(cx, str::to_owned)).await
}

async fn run_job(cx: &Writer<'_>, command: &Command) -> Result<Output> {
    live_output::shown(cx, command, async |command| cx.run_job(command).await).await.map(output)
}

pub fn output(exit: Exit) -> Output {
    kubernetes::remember_in_output(&exit.stdout);
    let trimmed = |text: &str| {
        if text.contains('\0') && text.contains(char::REPLACEMENT_CHARACTER) {
            let readable = text.split(['\0', char::REPLACEMENT_CHARACTER]).next().unwrap_or_default();
            format!("{}{BINARY_MARK}", whole_lines(readable))
        } else {
            text.trim_end_matches(['\n', '\r']).to_owned()
        }
    };
    Output::default().with("rc", exit.rc).with("stdout", trimmed(&exit.stdout)).with("stderr", trimmed(&exit.stderr))
}

/// The fault in a command's output, if its exit code was not zero. Other actions have no exit code.
pub fn failure(output: &Output) -> Option<Fault> {
    let rc = output.fields.get("rc")?.as_i64().filter(|rc| *rc != 0)?;
    // Redacted before it is cut to its last lines, which might start inside a key.
    let shown = secrets::FreeText::redacted(output);
    let text = |name: &str| shown.fields.get(name).and_then(Value::as_str).unwrap_or_default().to_owned();
    Some(
        Exit { rc: i32::try_from(rc).unwrap_or(255), stdout: text("stdout"), stderr: text("stderr") }
            .fault("the command"),
    )
}
