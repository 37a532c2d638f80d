//! `become_user`. Root keeps the job and its result, and only the command itself has the user's rights.

use crate::model::fault::{Fault, Result};
use crate::model::shell::quote;
use crate::operations::context::Reader;
use crate::shell::one_liner;
use crate::transport::host::Command;

const NO_RUNUSER: i32 = 44;

/// The step's user, unless that is root, which needs nothing but `become`.
pub fn of<'a>(cx: &Reader<'a>) -> Option<&'a str> {
    cx.request.become_user.as_deref().filter(|user| *user != "root")
}

/// Fails if the host cannot run commands as the step's user.
pub async fn require_known(cx: &Reader<'_>) -> Result<()> {
    let Some(user) = of(cx) else { return Ok(()) };
    let look = one_liner!(
        r#"command -v runuser > /dev/null || exit "$MISSING"; id -u -- "$ACCOUNT""#,
        ACCOUNT = user,
        MISSING = NO_RUNUSER
    );
    match cx.inspect(look).await?.rc {
        0 => Ok(()),
        NO_RUNUSER => {
            Err(Fault::new("`become_user` needs `runuser`, which is missing on this host").hint("install util-linux"))
        }
        _ => Err(Fault::new(format!("this host has no user `{user}`"))
            .hint("correct `become_user`, or create the user in an earlier step")),
    }
}

/// The same command, with the rights of the step's user if it has one.
///
/// Its text and its variables travel in the environment, and so stay out of process lists and of sudo's log.
/// They have other names on the way, so that a `PATH` or a `HOME` among them is the command's and not `runuser`'s.
pub fn wrap(cx: &Reader<'_>, command: Command) -> Command {
    let Some(user) = of(cx) else { return command };
    let mut start = "cd 2> /dev/null || cd /; ".to_owned();
    for name in command.env.keys() {
        start += &format!("export {name}=\"$RUNBOOK_ENV_{name}\"; unset RUNBOOK_ENV_{name}; ");
    }
    start += r#"eval "unset RUNBOOK_COMMAND; $RUNBOOK_COMMAND""#;
    let variables = command.env.into_iter().map(|(name, value)| (format!("RUNBOOK_ENV_{name}"), value));
    Command {
        script: format!("exec runuser -u {} -- sh -c {}", quote(user), quote(&start)),
        env: variables.chain([("RUNBOOK_COMMAND".to_owned(), command.script)]).collect(),
        root: true,
        ..command
    }
}
