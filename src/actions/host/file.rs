//! What the actions on files share.

use crate::model::fault::Result;
use crate::operations::context::{Writer, require};
use crate::operations::output::Output;
use crate::operations::running::Running;

/// The result of an undo, which for a manifest includes its pod.
pub async fn undone(cx: &Writer<'_>, running: Option<&Running>, summary: String) -> Result<Output> {
    let Some(running) = running else { return Ok(Output::new(summary)) };
    running.give_time(cx).await?;
    Ok(Output::new(summary).awaiting_check())
}

pub fn require_absolute(path: &str) -> Result<()> {
    let is_plain = path.starts_with('/')
        && !path.ends_with('/')
        && !path.contains('\n')
        && !path.split('/').any(|part| part == ".." || part == ".");
    require(is_plain, || format!("`{path}` is not a plain absolute path"))
        .map_err(|fault| fault.hint("start it with `/`, and leave out `..` and a final `/`"))
}
