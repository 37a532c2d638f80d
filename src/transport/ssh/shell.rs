//! A long-lived `sh` on a host. Scripts travel on its standard input, so nothing shows in a process list.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use russh::ChannelMsg;
use tokio::io::AsyncRead;

use super::channel::{Channel, OwnedChannel};
use super::{SshSession, link_lost};
use crate::model::digest::random_word;
use crate::model::fault::{Fault, Result};
use crate::model::shell::quote;
use crate::model::{locked, text};
use crate::transport::local::{Process, Workspace};

/// How much of each output stream is kept.
pub const OUTPUT_LIMIT: usize = 1 << 20;
const START_TIMEOUT: Duration = Duration::from_secs(30);
const PASSWORD_PROMPT: &str = "runbook-sudo-password";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Exit {
    pub rc: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Exit {
    /// Standard output, or a fault that quotes the command's last words.
    pub fn ok(self, doing: &str) -> Result<String> {
        if self.rc == 0 { Ok(self.stdout) } else { Err(self.fault(doing)) }
    }

    pub fn fault(&self, doing: &str) -> Fault {
        let last_lines = text::last_lines(if self.stderr.trim().is_empty() { &self.stdout } else { &self.stderr }, 12);
        let separator = if last_lines.is_empty() {
            ""
        } else if last_lines.contains('\n') {
            ":\n"
        } else {
            ": "
        };
        Fault::new(format!("{doing} failed with exit code {}{separator}{last_lines}", self.rc))
    }
}

/// What a command that still runs has printed so far.
#[derive(Clone, Debug, Default)]
pub struct Printed {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

#[derive(Clone, Copy)]
pub enum Stream {
    Stdout,
    Stderr,
}

#[derive(Clone, Copy)]
pub enum Elevation<'a> {
    None,
    Sudo { password: Option<&'a str> },
}

/// Why a shell did not start.
pub enum StartError {
    /// sshd allows no further session on this connection.
    NoSession,
    /// sudo has refused, and would refuse again.
    Sudo(Fault),
    Other(Fault),
}

impl From<Fault> for StartError {
    fn from(fault: Fault) -> Self {
        Self::Other(fault)
    }
}

impl StartError {
    pub fn into_fault(self) -> Fault {
        match self {
            Self::NoSession => {
                Fault::new("sshd refused to open a session").hint("raise MaxSessions in its sshd_config")
            }
            Self::Sudo(fault) | Self::Other(fault) => fault,
        }
    }
}

pub struct Shell {
    channel: Channel,
    mark: String,
    pub is_root: bool,
    /// Killing this group ends the shell and whatever it is running.
    pub process_group: Option<u32>,
}

impl Shell {
    /// Starts `program`, past any login noise and sudo's questions.
    pub async fn start(session: &SshSession, elevation: Elevation<'_>, program: &str) -> Result<Self, StartError> {
        let (from, to) = match session.channel_open_session().await {
            Ok(channel) => channel.split(),
            Err(russh::Error::ChannelOpenFailure(_)) => return Err(StartError::NoSession),
            Err(error) => return Err(link_lost(error).into()),
        };
        let stuck = |_| {
            Fault::new("the shell did not start in 30 s").hint(
                "check that `ssh HOST sh -c true` works without asking anything, and ForceCommand in its sshd_config",
            )
        };
        let channel = OwnedChannel { from, to: Arc::new(to) };
        let launch = async {
            let mark = random_word(20);
            channel.to.exec(true, command_line(&mark, elevation, program)).await.map_err(link_lost)?;
            Self::await_start(Channel::Ssh(channel), mark, elevation).await
        };
        tokio::time::timeout(START_TIMEOUT, launch).await.map_err(stuck)?
    }

    /// The same on this machine.
    pub async fn start_local(
        workspace: &Workspace,
        elevation: Elevation<'_>,
        program: &str,
    ) -> Result<Self, StartError> {
        let mark = random_word(20);
        let process = Process::spawn(workspace, &command_line(&mark, elevation, program))?;
        let stuck = |_| Fault::new("the shell did not start in 30 s").hint("check that `sudo true` works here");
        let launch = Self::await_start(Channel::Local(Box::new(process)), mark, elevation);
        tokio::time::timeout(START_TIMEOUT, launch).await.map_err(stuck)?
    }

    async fn await_start(mut channel: Channel, mark: String, elevation: Elevation<'_>) -> Result<Self, StartError> {
        let mut password = match elevation {
            Elevation::Sudo { password } => password,
            Elevation::None => None,
        };
        let mut stdout = String::new();
        let mut stderr = String::new();
        let mut answered = 0;
        while stdout.len() + stderr.len() <= OUTPUT_LIMIT {
            match channel.wait().await {
                Some(ChannelMsg::Data { data }) => stdout += &String::from_utf8_lossy(&data),
                Some(ChannelMsg::ExtendedData { data, .. }) => stderr += &String::from_utf8_lossy(&data),
                Some(ChannelMsg::Eof | ChannelMsg::Failure) => break,
                Some(_) => {}
                None => return Err(link_lost("while starting a shell").into()),
            }
            if let Some((line, _)) =
                stdout.split_once(&format!("\n{mark} ")).and_then(|(_, rest)| rest.split_once('\n'))
            {
                let (user, group) = line.trim_end().split_once(' ').unwrap_or((line, ""));
                let is_root = user == "0";
                let process_group = group.parse().ok().filter(|group| *group > 1);
                return Ok(Self { channel, mark, is_root, process_group });
            }
            // The password is sent only in answer to sudo's prompt, so it can never reach the command.
            let sudo_stderr = stderr.split_once(&mark).map_or("", |(_, rest)| rest);
            if sudo_stderr.get(answered..).is_some_and(is_prompt) {
                answered = sudo_stderr.len();
                let Some(password) = password.take() else {
                    let hint = "check `ansible_become_password`, or type it with -K";
                    return Err(StartError::Sudo(Fault::new("sudo rejected the password").hint(hint)));
                };
                channel.send(format!("{password}\n")).await?;
            }
        }
        if let Some((_, sudo_stderr)) = stderr.split_once(&mark) {
            return Err(StartError::Sudo(sudo_refusal(&text::last_lines(sudo_stderr, 4))));
        }
        let printed = text::last_lines(&format!("{stdout}{stderr}"), 4);
        let hint = "the account needs a working login shell and `sh`; \
                    check ForceCommand in its sshd_config, and the key's options";
        Err(Fault::new(format!("cannot start a shell: {}", printed.trim())).hint(hint).into())
    }

    /// Runs `script`, which must be complete shell code that leaves standard input alone.
    pub async fn run(&mut self, script: &str, limit: usize, printed: Option<&Mutex<Printed>>) -> Result<Exit> {
        let mark = &self.mark;
        // The braces make the shell read all of it first, so a request that is cut short never runs.
        let request = format!("{{ {script}\nprintf '{mark}%03d' $?; printf '{mark}000' >&2; }}\n");
        self.channel.send(request).await?;
        let mut stdout = Capture::new(mark, limit);
        let mut stderr = Capture::new(mark, limit);
        loop {
            match self.channel.wait().await {
                Some(ChannelMsg::Data { data }) => stdout.push(&data),
                Some(ChannelMsg::ExtendedData { data, .. }) => stderr.push(&data),
                Some(ChannelMsg::Eof | ChannelMsg::Close) | None => return Err(link_lost("the remote shell ended")),
                Some(_) => {}
            }
            if let Some(mut printed) = printed.map(locked) {
                stdout.copy_to(&mut printed.stdout);
                stderr.copy_to(&mut printed.stderr);
            }
            if let (Some(rc), Some(_)) = (stdout.status, stderr.status) {
                return Ok(Exit { rc, stdout: stdout.text(), stderr: stderr.text() });
            }
        }
    }

    /// Sends all of `source` to the program, and gives what it prints, up to about `limit` bytes.
    pub async fn feed(self, source: impl AsyncRead + Unpin, limit: usize) -> Result<Vec<u8>> {
        let mut answer = Vec::new();
        let keep = |_, data: &[u8]| {
            keep_up_to(limit, &mut answer, data);
            Ok(())
        };
        self.transfer(source, keep).await.map(|()| answer)
    }

    /// Sends all of `source` to the program, and hands what it prints to `take`.
    pub async fn transfer(
        mut self,
        source: impl AsyncRead + Unpin,
        mut take: impl FnMut(Stream, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let Channel::Ssh(OwnedChannel { from, to }) = &mut self.channel else {
            return Err(Fault::new("a transfer needs SSH").hint("name a host that is reached over SSH"));
        };
        let send = async {
            // A program that gives up early says why; that matters more than the broken pipe.
            let _ = to.data(source).await.and(to.eof().await);
            std::future::pending().await
        };
        let receive = async {
            loop {
                match from.wait().await {
                    Some(ChannelMsg::Data { data }) => take(Stream::Stdout, &data)?,
                    Some(ChannelMsg::ExtendedData { data, .. }) => take(Stream::Stderr, &data)?,
                    Some(ChannelMsg::Eof | ChannelMsg::Close) => return Ok(()),
                    Some(_) => {}
                    None => return Err(link_lost("while copying a file")),
                }
            }
        };
        tokio::select! { answer = receive => answer, never = send => never }
    }
}

pub fn keep_up_to(limit: usize, kept: &mut Vec<u8>, data: &[u8]) {
    if kept.len() < limit {
        kept.extend_from_slice(data);
    }
}

/// Prints `mark` with the user's id and the process group, and then runs `program`.
fn command_line(mark: &str, elevation: Elevation<'_>, program: &str) -> String {
    // The mark is split here so that a login script which echoes the command does not show it.
    let (head, tail) = mark.split_at(10);
    let announce =
        format!("read -r s </proc/$$/stat; set -- ${{s##*) }}; echo; echo {head}\"\"{tail} $(id -u) $3; {program}");
    let command = format!("sh -c {}", quote(&announce));
    let Elevation::Sudo { password } = elevation else { return command };
    let flags = if password.is_some() { format!("-S -p {PASSWORD_PROMPT}") } else { "-n".to_owned() };
    let script = format!("echo {head}\"\"{tail} >&2; exec sudo -H {flags} -- {command}");
    format!("sh -c {}", quote(&script))
}

/// sudo-rs wraps the prompt that it is given, and PAM may put its own in that place.
fn is_prompt(stderr: &str) -> bool {
    let unfinished = stderr.rsplit('\n').next().unwrap_or_default().trim_end();
    unfinished.ends_with(PASSWORD_PROMPT) && !unfinished.starts_with('[')
        || unfinished.to_lowercase().contains("password")
            && unfinished.ends_with(':')
            && !unfinished.starts_with("sudo")
}

fn sudo_refusal(stderr: &str) -> Fault {
    Fault::new(format!("cannot start a shell with sudo: {}", stderr.trim())).hint(match stderr {
        _ if stderr.contains("must have a tty") => {
            "turn `requiretty` off for this user in sudoers: Defaults:USER !requiretty"
        }
        _ if stderr.contains("not found") => "install sudo, or log in as root",
        _ => "allow this user to run any command with sudo; give its password with -K or `ansible_become_password`",
    })
}

pub fn cut_mark(limit: usize) -> String {
    format!("[output cut at {limit} bytes]")
}

/// One stream's output up to its end mark, in bounded memory.
struct Capture<'a> {
    mark: &'a [u8],
    limit: usize,
    kept: Vec<u8>,
    /// The latest bytes, in which the mark may yet appear.
    pending: Vec<u8>,
    cut: bool,
    status: Option<i32>,
}

impl<'a> Capture<'a> {
    fn new(mark: &'a str, limit: usize) -> Self {
        Self { mark: mark.as_bytes(), limit, kept: Vec::new(), pending: Vec::new(), cut: false, status: None }
    }

    fn push(&mut self, data: &[u8]) {
        if self.status.is_some() {
            return;
        }
        self.pending.extend_from_slice(data);
        let length = self.mark.len() + 3;
        let found = self.pending.windows(length).position(|window| window.starts_with(self.mark));
        if let Some(at) = found {
            self.status =
                Some(String::from_utf8_lossy(&self.pending[at + self.mark.len()..at + length]).parse().unwrap_or(255));
        }
        let settled = found.unwrap_or(self.pending.len().saturating_sub(length));
        let room = self.limit - self.kept.len();
        self.cut |= settled > room;
        self.kept.extend(self.pending.drain(..settled).take(room));
    }

    /// Adds the whole lines that `copy` lacks. The mark has no line end, so none of them holds a part of it.
    fn copy_to(&self, copy: &mut Vec<u8>) {
        let pending = if self.cut || self.status.is_some() { &[] } else { &self.pending[..] };
        let new = [
            self.kept.get(copy.len()..).unwrap_or_default(),
            pending.get(copy.len().saturating_sub(self.kept.len())..).unwrap_or_default(),
        ]
        .concat();
        copy.extend_from_slice(&new[..new.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1)]);
    }

    fn text(&self) -> String {
        let text = String::from_utf8_lossy(&self.kept);
        if !self.cut {
            return text.into_owned();
        }
        // Half a secret would escape redaction, so the word at the cut goes too.
        let whole = text.rfind(char::is_whitespace).map_or("", |at| &text[..at]);
        format!("{whole}\n{}", cut_mark(self.limit))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mark_is_found_across_chunks_and_long_output_is_cut_at_a_word() {
        let mut capture = Capture::new("MARK", 9);
        b"one two three fourMARK042".iter().for_each(|byte| capture.push(&[*byte]));
        assert_eq!((capture.status, capture.text().as_str()), (Some(42), "one two\n[output cut at 9 bytes]"));
    }
}
