//! Runs the product's own scripts on a host.

use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::io::{AsyncRead, AsyncReadExt};

use super::Permit;
use super::host::{Command, Host, timed_out};
use super::ssh::shell::{Exit, OUTPUT_LIMIT, Stream, keep_up_to};
use crate::formats::sections::Sections;
use crate::layout::shell_inputs::SHELL_INPUTS;
use crate::model::digest::random_word;
use crate::model::duration::HumanDuration;
use crate::model::fault::{Fault, Result};
use crate::model::shell::quote;
use crate::shell::{Directories, Script, one_liner};

const DEFAULT_TIMEOUT: HumanDuration = HumanDuration::seconds(120);
const NO_SUCH_FILE: i32 = 44;

type Sink<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

impl Host {
    /// `task` is `RUN/TASK`, for a script that may set files aside.
    pub fn command(&self, script: Script, task: Option<&str>) -> Command {
        self.command_with_mark(script, task, "")
    }

    fn command_with_mark(&self, script: Script, task: Option<&str>, mark: &str) -> Command {
        let shared = [SHELL_INPUTS, &[("MARK", mark)]].concat();
        let root = script.root.unwrap_or(true);
        let mut find_state = self.state_dir();
        if root && self.is_local() {
            // The directories that root makes would shut the operator's own steps out.
            find_state += "state=$state/root\n";
        }
        Command {
            script: script.compose(&shared, &Directories { find_state: &find_state, task }),
            root,
            env: script.env,
            stdin: script.stdin,
            timeout: script.timeout.or(Some(DEFAULT_TIMEOUT)),
            printed: None,
        }
    }

    /// Runs a script that changes nothing.
    pub async fn inspect(&self, script: Script) -> Result<Exit> {
        self.probe(&self.command(script, None)).await
    }

    /// The same for one that may print up to `limit` bytes, instead of the usual limit.
    pub async fn inspect_up_to(&self, script: Script, limit: usize) -> Result<Exit> {
        let command = self.command(script, None);
        let code = command.with_input(&format!("eval {}", quote(&command.script)))?;
        self.exchange(&code, command.root, limit, command.timeout).await?.ok_or_else(|| timed_out(&command))
    }

    /// The same for one that prints sections. It must succeed.
    pub async fn sections(&self, script: Script) -> Result<Sections> {
        let (sections, exit) = self.try_sections(script).await?;
        exit.ok(&format!("{}: checking the host", self.name)).map(|_| sections)
    }

    pub async fn try_sections(&self, script: Script) -> Result<(Sections, Exit)> {
        let mark = random_word(16);
        let exit = self.probe(&self.command_with_mark(script, None, &mark)).await?;
        Ok((Sections::parse(&exit.stdout, &mark), exit))
    }

    /// A text file's content, read as root; `None` if there is no such file.
    pub async fn read(&self, path: &str) -> Result<Option<String>> {
        let read =
            one_liner!(r#"[ -e "$FILE" ] || exit "$MISSING"; cat -- "$FILE""#, FILE = path, MISSING = NO_SUCH_FILE);
        let exit = self.inspect(read).await?;
        if exit.rc == NO_SUCH_FILE {
            return Ok(None);
        }
        exit.ok(&format!("{}: reading {path}", self.name)).map(Some)
    }

    /// Makes a change that does no harm if it is cut short or made twice. This is no job, and leaves no result on the host.
    pub async fn run_idempotent(&self, _: &Permit, script: Script) -> Result<Exit> {
        self.probe(&self.command(script, None)).await
    }

    /// Runs a script with `source` as its standard input, and gives all that it prints as its standard output.
    /// This is no job: it ends with its connection, and leaves no result on the host.
    pub async fn upload(&self, _: &Permit, script: Script, source: impl AsyncRead + Unpin) -> Result<Exit> {
        self.run_in_scratch_space(script, source).await
    }

    /// The same for a script that leaves nothing behind, even if it is killed. A plan may run such a one.
    pub async fn run_in_scratch_space(&self, script: Script, source: impl AsyncRead + Unpin) -> Result<Exit> {
        let (rc, stdout) = self.transfer(script, source, None).await?;
        Ok(Exit { rc, stdout, stderr: String::new() })
    }

    /// Runs a script whose standard output goes to `sink`, however large or binary it is. This is no job either.
    pub async fn receive(&self, _: &Permit, script: Script, sink: Sink<'_>) -> Result<Exit> {
        let (rc, stderr) = self.transfer(script, tokio::io::empty(), Some(sink)).await?;
        Ok(Exit { rc, stdout: String::new(), stderr })
    }

    /// Gives the exit code, and all that the script prints and `sink` does not take.
    async fn transfer(
        &self,
        script: Script,
        source: impl AsyncRead + Unpin,
        mut sink: Option<Sink<'_>>,
    ) -> Result<(i32, String)> {
        let mark = random_word(16);
        let command = self.command(script, None);
        // The script is the first line of the input. It must not start sooner, or what it prints could arrive with the
        // start of its shell, and be lost. A login shell such as tcsh would not take it as an argument either.
        let first_line = BASE64_STANDARD.encode(&command.script) + "\n";
        let source = first_line.as_bytes().chain(source);
        let (errors, ending) = if sink.is_some() { ("", ">&2") } else { ("2>&1", "") };
        let program = format!(
            r#"read -r code; (eval "$(printf %s "$code" | base64 -d)") {errors}; printf '{mark}%s' $? {ending}"#
        );
        let mut printed = Vec::new();
        let take = |stream, data: &[u8]| match (stream, &mut sink) {
            (Stream::Stdout, Some(sink)) => sink(data),
            _ => {
                keep_up_to(OUTPUT_LIMIT, &mut printed, data);
                Ok(())
            }
        };
        self.dedicated(command.root, &program).await?.transfer(source, take).await?;
        let printed = String::from_utf8_lossy(&printed);
        let ended = printed.rsplit_once(&mark).and_then(|(text, rc)| Some((rc.parse().ok()?, text.to_owned())));
        ended.ok_or_else(|| Fault::new(format!("{}: the transfer ended without a result", self.name)).hint("try again"))
    }
}
