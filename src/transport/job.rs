//! Changing commands. Each outlives its connection, leaves its result on the host, and starts at most once.

use std::convert::Infallible;
use std::time::Duration;

use super::Permit;
use super::host::{Command, Host, timed_out};
use super::ssh::shell::{Exit, OUTPUT_LIMIT, Printed};
use crate::model::digest::sha256;
use crate::model::fault::{Fault, FaultKind, Result};
use crate::model::request::TaskId;
use crate::model::shell::{quote, with_variables};
use crate::model::text::whole_lines;
use crate::model::{locked, to_value};

const FOLLOW_INTERVAL: Duration = Duration::from_millis(500);

pub const FUNCTIONS: &str = include_str!("scripts/job.sh");
/// Shell code that sets `$own_lock`, `$other_lock`, and `$lock` to the one of them that counts.
pub const FIND_LOCK: &str = include_str!("scripts/find-lock.sh");

/// Names one try of one command. Using the name again joins that try instead of starting another.
#[derive(Clone, Debug)]
pub struct JobId {
    pub run: String,
    pub name: String,
}

impl JobId {
    pub fn new(run: &str, task: &TaskId, attempt: u32) -> Self {
        Self { run: run.to_owned(), name: format!("{}-{attempt}", task_name(task)) }
    }
}

/// Readable, and still distinct for two inventory names of one machine.
pub fn task_name(task: &TaskId) -> String {
    let readable: String =
        task.step.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).take(60).collect();
    format!("{readable}-{}", &sha256(to_value(task).to_string())[..12])
}

impl Host {
    /// Shell code that sets `$state` to the directory that is kept on this host.
    pub fn state_dir(&self) -> String {
        match &self.connection.state_dir {
            Some(dir) => format!("state={}\n", quote(dir)),
            None => "state=/var/lib/runbook; [ -w /var/lib ] || state=$HOME/.local/state/runbook\n".to_owned(),
        }
    }

    async fn job_exchange(&self, id: &JobId, command: &Command, code: &str, timed: bool) -> Result<Option<Exit>> {
        let limit = (OUTPUT_LIMIT + 1).to_string();
        let session = self.lock_watch.session.get().map_or("", String::as_str);
        let variables = [("RUNBOOK_FUNCTIONS", FUNCTIONS), ("limit", &limit), ("session", session)];
        let place = format!("{}job=$state/jobs/{}/{}", self.state_dir(), quote(&id.run), quote(&id.name));
        let code =
            format!("( {}\neval \"$RUNBOOK_FUNCTIONS\"\n{code}\n) </dev/null", with_variables(&variables, &place));
        let report = self.exchange(&code, command.root, OUTPUT_LIMIT, command.timeout.filter(|_| timed)).await;
        // Failing to ask says nothing of the command, which may be running.
        report.map_err(|fault| if fault.kind == FaultKind::Failed { fault.kind(FaultKind::LinkLost) } else { fault })
    }

    /// Starts the command, or joins it if it was started before, and gives its result.
    pub async fn run_job(&self, _: &Permit, id: &JobId, command: &Command) -> Result<Exit> {
        tracing::debug!(host = %self.name, job = id.name, "running");
        let launch = command.with_input(&format!(
            "export RUNBOOK_FUNCTIONS RUNBOOK_JOB=\"$job\" RUNBOOK_SCRIPT={}; \
             exec setsid sh -c 'eval \"$RUNBOOK_FUNCTIONS\"; job_body'",
            quote(&command.script)
        ))?;
        let code = format!("if job_claim; then {launch} >/dev/null 2>&1; fi");
        let exit = tokio::select! {
            exit = self.finish_job(id, command, &code) => exit?,
            never = self.follow_job(id, command) => match never {},
        };
        exit.ok_or_else(|| {
            Fault::new("a rollback cancelled this command before it started").hint("resume again to run it")
        })
    }

    /// Whether the command was started before, and so `run_job` would only join it.
    pub async fn has_job(&self, id: &JobId, root: bool) -> Result<bool> {
        let command = Command { root, ..Command::default() };
        Ok(self.job_exchange(id, &command, r#"[ -e "$job" ]"#, false).await?.is_some_and(|exit| exit.rc == 0))
    }

    /// Copies what the job prints to `command.printed`. Its result does not depend on this, so errors are ignored.
    async fn follow_job(&self, id: &JobId, command: &Command) -> Infallible {
        while let Some(printed) = &command.printed {
            tokio::time::sleep(FOLLOW_INTERVAL).await;
            let Printed { stdout, stderr } = locked(printed).clone();
            if stdout.len().max(stderr.len()) >= OUTPUT_LIMIT {
                break;
            }
            let [out, err] = [stdout, stderr].map(|bytes| bytes.iter().filter(|byte| **byte == b'\n').count() + 1);
            let code = format!("job_tail stdout {out}; job_tail stderr {err} >&2");
            if let Ok(Some(new)) = self.job_exchange(id, command, &code, false).await {
                let mut printed = locked(printed);
                printed.stdout.extend(whole_lines(&new.stdout).as_bytes());
                printed.stderr.extend(whole_lines(&new.stderr).as_bytes());
            }
        }
        std::future::pending().await
    }

    /// Waits for a command that may have been started. If it was not, it now never will be, and this gives `None`.
    pub async fn settle_job(&self, _: &Permit, id: &JobId, command: &Command) -> Result<Option<Exit>> {
        self.finish_job(id, command, "if job_claim; then : > \"$job.cancelled\"; fi").await
    }

    async fn finish_job(&self, id: &JobId, command: &Command, start: &str) -> Result<Option<Exit>> {
        // The lock is looked for last, as another may have come while the command ran.
        let code = format!("{start}; job_await\n{FIND_LOCK}job_report");
        let Some(report) = self.job_exchange(id, command, &code, true).await? else {
            self.job_exchange(id, command, "job_kill", false).await?;
            return Err(timed_out(command));
        };
        let (status, stdout) = report.stdout.split_once('\n').unwrap_or((&report.stdout, ""));
        self.lock_watch.record(status.starts_with('+'));
        match (status, status.trim_start_matches('+').parse()) {
            (_, Ok(rc)) => Ok(Some(Exit { rc, stdout: stdout.to_owned(), stderr: report.stderr })),
            ("cancelled", _) => Ok(None),
            ("vanished", _) => Err(Fault::new(format!("the command on {} ended without a result", self.name))
                .hint("the host rebooted, its disk is full, the command was killed, or `setsid` is missing")),
            _ => Err(Fault::new(format!("{} cannot store the command's result: {}", self.name, report.stderr.trim()))
                .hint("free some space there, or point `runbook_host_dir` at a writable directory")),
        }
    }
}
