//! A long-lived `sh` on a host. Scripts travel on its standard input, so nothing shows in a process list.

use std::sync::Arc;
use std::time::Duration;

use russh::client::Msg;
use russh::{ChannelMsg, ChannelReadHalf, ChannelWriteHalf};

use super::{Session, link_lost};
use crate::model::digest::random_word;
use crate::model::fault::{Fault, Result};
use crate::model::shell::quote;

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

#[derive(Clone, Copy)]
pub enum Elevation<'a> {
    None,
    Sudo { password: Option<&'a str> },
}

pub struct Shell {
    channel: Wire,
    mark: String,
    pub is_root: bool,
    /// Killing this group ends the shell and whatever it is running.
    pub process_group: Option<u32>,
}

impl Shell {
    /// Starts `program`, past any login noise and sudo's questions.
    pub async fn start(session: &Session, elevation: Elevation<'_>, program: &str) -> Result<Self> {
        let mark = random_word(20);
        let announce =
            format!("read -r s </proc/$$/stat; set -- ${{s##*) }}; echo; echo {mark} $(id -u) $3; {program}");
        let command = format!("sh -c {}", quote(&announce));
        let attempts = async {
            let Elevation::Sudo { password } = elevation else {
                return Self::launch(session, &command, None, &mark).await;
            };
            // The password is sent only in answer to sudo's prompt, so it can never reach the command.
            let flags = if password.is_some() { format!("-S -p {PASSWORD_PROMPT}") } else { "-n".to_owned() };
            Self::launch(session, &format!("sudo -H {flags} -- {command}"), password, &mark).await
        };
        let stuck = |_| {
            Fault::new("the shell did not start in 30 s")
                .hint("check that `ssh HOST sh -c true` works without asking anything")
        };
        tokio::time::timeout(START_TIMEOUT, attempts).await.map_err(stuck)?
    }

    async fn launch(session: &Session, command: &str, mut password: Option<&str>, mark: &str) -> Result<Self> {
        let channel = session.channel_open_session().await.map_err(|error| match error {
            russh::Error::ChannelOpenFailure(_) => {
                Fault::new("sshd refused another session").hint("raise MaxSessions in its sshd_config")
            }
            error => link_lost(error),
        })?;
        let (from, to) = channel.split();
        let mut channel = Wire { from, to: Arc::new(to) };
        channel.to.exec(true, command).await.map_err(link_lost)?;
        let (mut stdout, mut stderr) = (String::new(), String::new());
        loop {
            match channel.from.wait().await {
                Some(ChannelMsg::Data { data }) => stdout += &String::from_utf8_lossy(&data),
                Some(ChannelMsg::ExtendedData { data, .. }) => stderr += &String::from_utf8_lossy(&data),
                Some(ChannelMsg::Eof | ChannelMsg::Failure) => break,
                Some(_) => {}
                None => return Err(link_lost("while starting a shell")),
            }
            if let Some((line, _)) =
                stdout.split_once(&format!("\n{mark} ")).and_then(|(_, rest)| rest.split_once('\n'))
            {
                let (user, group) = line.split_once(' ').unwrap_or((line, ""));
                return Ok(Self {
                    channel,
                    mark: mark.to_owned(),
                    is_root: user == "0",
                    process_group: group.parse().ok().filter(|group| *group > 1),
                });
            }
            if stderr.contains(PASSWORD_PROMPT) {
                stderr.clear();
                let wrong = || {
                    Fault::new("sudo rejected the password").hint("check `ansible_become_password`, or type it with -K")
                };
                channel.to.data_bytes(format!("{}\n", password.take().ok_or_else(wrong)?)).await.map_err(link_lost)?;
            }
            if stdout.len() + stderr.len() > OUTPUT_LIMIT {
                break;
            }
        }
        let said = crate::model::text::last_lines(&format!("{stdout}{stderr}"), 4);
        Err(Fault::new(format!("cannot start a shell: {}", said.trim())).hint(match command.starts_with("sudo") {
            true => "allow this user to use sudo; give its password with -K or `ansible_become_password`",
            false => "the account needs a working login shell and `sh`",
        }))
    }

    /// Runs `script`, which must be complete shell code that leaves standard input alone.
    pub async fn run(&mut self, script: &str, limit: usize) -> Result<Exit> {
        let mark = &self.mark;
        // The braces make the shell read all of it first, so a request that is cut short never runs.
        let request = format!("{{ {script}\nprintf '{mark}%03d' $?; printf '{mark}000' >&2; }}\n");
        self.channel.to.data_bytes(request).await.map_err(link_lost)?;
        let (mut stdout, mut stderr) = (Capture::new(mark, limit), Capture::new(mark, limit));
        loop {
            match self.channel.from.wait().await {
                Some(ChannelMsg::Data { data }) => stdout.push(&data),
                Some(ChannelMsg::ExtendedData { data, .. }) => stderr.push(&data),
                Some(ChannelMsg::Eof | ChannelMsg::Close) | None => return Err(link_lost("the remote shell ended")),
                Some(_) => {}
            }
            if let (Some(rc), Some(_)) = (stdout.status, stderr.status) {
                return Ok(Exit { rc, stdout: stdout.text(), stderr: stderr.text() });
            }
        }
    }

    /// Sends all of `source` to the program, and gives what it prints, up to about `limit` bytes.
    pub async fn feed(mut self, source: impl tokio::io::AsyncRead + Unpin, limit: usize) -> Result<Vec<u8>> {
        let Wire { from, to } = &mut self.channel;
        let send = async {
            // A program that gives up early says why; that matters more than the broken pipe.
            let _ = to.data(source).await.and(to.eof().await);
            std::future::pending().await
        };
        let receive = async {
            let mut answer = Vec::new();
            loop {
                match from.wait().await {
                    Some(ChannelMsg::Data { data } | ChannelMsg::ExtendedData { data, .. }) if answer.len() < limit => {
                        answer.extend_from_slice(&data)
                    }
                    Some(ChannelMsg::Eof | ChannelMsg::Close) => {
                        return Ok(answer);
                    }
                    Some(_) => {}
                    None => return Err(link_lost("while copying a file")),
                }
            }
        };
        tokio::select! { answer = receive => answer, never = send => never }
    }
}

/// A channel that is closed when dropped. Left open, it would use up one of sshd's sessions for good.
struct Wire {
    from: ChannelReadHalf,
    to: Arc<ChannelWriteHalf<Msg>>,
}

impl Drop for Wire {
    fn drop(&mut self) {
        if let (Ok(runtime), to) = (tokio::runtime::Handle::try_current(), self.to.clone()) {
            runtime.spawn(async move { to.close().await });
        }
    }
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
