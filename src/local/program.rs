//! Programs on the operator's machine that the operator's own files name.

use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use super::LARGEST;
use crate::model::fault::{Fault, Result};
use crate::model::text;

const TIMEOUT: Duration = Duration::from_secs(120);

/// The mode alone does not tell: every file on a Windows drive is executable.
pub fn is_program(path: &Path) -> bool {
    let mut start = [0; 4];
    path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
        && std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && matches!(start, [b'#', b'!', ..] | [0x7f, b'E', b'L', b'F'] | [0xcf, 0xfa, 0xed, 0xfe])
}

/// A path as a command, which is never looked up in `PATH`.
pub fn at(path: &Path) -> Command {
    Command::new(Path::new(".").join(path))
}

/// What the program prints, if it succeeds in time.
pub fn output(command: &mut Command, name: impl std::fmt::Display) -> Result<String> {
    let fault = |what: String| Fault::new(format!("{name} {what}")).hint("run it by hand, and fix it");
    let piped = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().map_err(|error| match std::fs::read(piped.get_program()) {
        Ok(text) if text.split(|byte| *byte == b'\n').next().is_some_and(|first| first.ends_with(b"\r")) => {
            Fault::new(format!("{name} cannot be run: it has Windows line endings"))
                .hint("save it with LF line endings")
        }
        _ => fault(format!("cannot be run: {error}")),
    })?;
    let stdout = drain(child.stdout.take());
    let stderr = drain(child.stderr.take());
    let printed = match stdout.recv_timeout(TIMEOUT) {
        Ok(bytes) if bytes.len() as u64 <= LARGEST => bytes,
        other => {
            let _ = child.kill().and(child.wait());
            return Err(fault(other.map_or("did not finish in 120 s", |_| "prints more than 32 MiB").to_owned()));
        }
    };
    match child.wait() {
        Ok(status) if status.success() => String::from_utf8(printed).map_err(|_| fault("does not print UTF-8".into())),
        _ => {
            let printed = stderr.recv_timeout(Duration::from_secs(1)).unwrap_or_default();
            Err(fault(format!("failed: {}", text::last_lines(&String::from_utf8_lossy(&printed), 6))))
        }
    }
}

fn drain(pipe: Option<impl Read + Send + 'static>) -> mpsc::Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        let _ = pipe.map(|pipe| pipe.take(LARGEST + 1).read_to_end(&mut bytes));
        let _ = sender.send(bytes);
    });
    receiver
}
