//! The operator's machine as a host: shells that are child processes, in place of SSH channels.

use std::path::Path;
use std::process::Stdio;

use russh::ChannelMsg;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};

use crate::model::fault::{Fault, FaultKind, Result};

/// Where a run's local steps work. The run keeps it, so that an undo never acts on another machine or directory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Workspace {
    /// `ACCOUNT@MACHINE`
    pub owner: String,
    /// Where commands start.
    pub directory: String,
    /// Holds the lock, commands' results and the files that are set aside.
    pub state_dir: String,
}

fn this_account() -> String {
    format!("{}@{}", whoami::username().unwrap_or_default(), whoami::hostname().unwrap_or_default())
}

impl Workspace {
    /// `state_dir` is the one in which the operator's runs are kept.
    pub fn here(directory: &Path, state_dir: &Path) -> Self {
        Self {
            owner: this_account(),
            directory: directory.to_string_lossy().into_owned(),
            state_dir: state_dir.join("localhost").to_string_lossy().into_owned(),
        }
    }

    /// To any other account or machine, the host of the local steps is unreachable.
    pub fn require_here(&self) -> Result<()> {
        let here = this_account();
        if here == self.owner {
            return Ok(());
        }
        Err(Fault::new(format!("the run's local steps belong to {}, and this is {here}", self.owner))
            .hint("continue as that user on that machine, or handle each local step by hand and name it with --skip")
            .kind(FaultKind::Unreachable))
    }
}

/// A command on this machine. It is not killed when dropped: a shell ends with its input, as it does over SSH.
pub struct Process {
    _child: Child,
    stdin: Option<ChildStdin>,
    stdout: Option<ChildStdout>,
    stderr: Option<ChildStderr>,
}

impl Process {
    /// It gets a session of its own, as under sshd, so that Ctrl-C does not reach it and its group can be killed.
    pub fn spawn(workspace: &Workspace, command: &str) -> Result<Self> {
        workspace.require_here()?;
        let directory = &workspace.directory;
        if !Path::new(directory).is_dir() {
            return Err(Fault::new(format!("local steps start in {directory}, which is gone")).hint("create it again"));
        }
        let mut child = Command::new("setsid")
            .args(["sh", "-c", command])
            .current_dir(directory)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(|error| {
                Fault::new(format!("cannot start `setsid sh` in {directory}: {error}"))
                    .hint("local steps need Linux with util-linux, and a directory that you can enter")
            })?;
        Ok(Self { stdin: child.stdin.take(), stdout: child.stdout.take(), stderr: child.stderr.take(), _child: child })
    }

    pub async fn send(&mut self, text: &str) -> std::io::Result<()> {
        self.stdin.as_mut().ok_or(std::io::ErrorKind::BrokenPipe)?.write_all(text.as_bytes()).await
    }

    /// Its next output, as an SSH channel would give it.
    pub async fn wait(&mut self) -> ChannelMsg {
        tokio::select! {
            Some(data) = read(&mut self.stdout) => ChannelMsg::Data { data: data.into() },
            Some(data) = read(&mut self.stderr) => ChannelMsg::ExtendedData { data: data.into(), ext: 1 },
            else => ChannelMsg::Eof,
        }
    }
}

/// `None` once the pipe has ended.
async fn read(pipe: &mut Option<impl AsyncRead + Unpin>) -> Option<Vec<u8>> {
    let mut data = Vec::with_capacity(1 << 16);
    let length = pipe.as_mut()?.read_buf(&mut data).await.ok()?;
    (length > 0).then_some(data)
}

pub async fn connect(address: &str, port: u16) -> Result<()> {
    TcpStream::connect((address, port)).await.map(drop).map_err(|error| {
        Fault::new(format!("cannot connect to {address}:{port}: {error}")).kind(FaultKind::Unreachable)
    })
}
