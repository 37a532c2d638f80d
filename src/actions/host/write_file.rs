//! `file.write`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::file::{require_absolute, undone};
use super::user;
use crate::actions::{Action, Reversible, Scope};
use crate::model::digest::sha256;
use crate::model::fault::{Fault, Result};
use crate::model::secrets;
use crate::model::shell::quote;
use crate::model::work::{Change, Diff, Effect};
use crate::operations::context::{Reader, Writer};
use crate::operations::output::{Finding, Output};
use crate::operations::running::Running;
use crate::shell::{Script, one_liner, script};
use crate::transport::host::Command;
use crate::transport::ssh::shell::Exit;

/// Writes a text file atomically. The old one is backed up on the host.
#[derive(Deserialize, JsonSchema)]
pub struct WriteFile {
    /// An absolute path; its directory must exist.
    path: String,
    /// The whole text. Give exactly one of this, `src` and `template`.
    // The engine fills it in from either of those.
    #[schemars(with = "Option<String>")]
    content: String,
    /// A text file to copy as it is, relative to the runbook's directory.
    src: Option<String>,
    /// A Jinja file to render for each host, relative to the runbook's directory.
    template: Option<String>,
    /// In octal. An existing file keeps its mode; a new one gets 0644, or 0600 if it contains a secret.
    mode: Option<String>,
    /// `user` or `user:group`.
    owner: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Target {
    /// With symbolic links followed.
    path: String,
    existed: bool,
    /// Set if it is the manifest of a static pod that was running.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    running: Option<Running>,
}

/// A larger file gets no diff.
const LARGEST_DIFF: usize = 256 << 10;
const READABLE_BY_OTHERS: u32 = 0o004;

/// A mode's number in decimal, such as 420 for 0644, is all that is left of it in JSON.
/// Read as octal, it makes no sense.
fn parse_mode(text: &str) -> Result<u32> {
    let wrong =
        |problem: &str| Fault::new(format!("`{text}` {problem}")).hint("write it in octal and in quotes, as \"0644\"");
    let bits =
        u32::from_str_radix(text, 8).ok().filter(|bits| *bits <= 0o7777).ok_or_else(|| wrong("is not a mode"))?;
    let [owner, group, others] = [6, 3, 0].map(|shift| bits >> shift & 7);
    let is_usual = owner & 4 != 0 && group & !owner == 0 && others & !group == 0;
    if is_usual || text.starts_with('0') {
        Ok(bits)
    } else {
        Err(wrong("looks like a mode that was turned into a decimal number"))
    }
}

/// The file that is there now.
struct Present {
    mode: u32,
    /// The user's and the group's names, then their ids.
    owner: Vec<String>,
    sha256: String,
    /// `None` if it is too large to show.
    content: Option<String>,
}

impl Present {
    fn parse(seen: &str) -> Option<Self> {
        let [status, sha256, rest] = seen.splitn(3, '\n').collect::<Vec<_>>().try_into().ok()?;
        let (mode, owner) = status.split_once(' ')?;
        Some(Self {
            mode: u32::from_str_radix(mode, 8).ok()?,
            owner: owner.split(' ').map(str::to_owned).collect(),
            sha256: sha256.get(..64)?.to_owned(),
            content: (rest.len() <= LARGEST_DIFF).then(|| rest.to_owned()),
        })
    }

    fn belongs_to(&self, owner: &str) -> bool {
        owner
            .split(':')
            .zip(0..)
            .all(|(name, at)| [at, at + 2].iter().any(|at| self.owner.get(*at).is_some_and(|it| it == name)))
    }
}

/// Looks with the rights of the step's `become_user`, if it has one.
async fn inspect_as_user(cx: &Reader<'_>, script: Script) -> Result<Exit> {
    let host = cx.host()?;
    host.probe(&user::wrap(cx, host.command(cx.for_step(script), None))).await
}

async fn require_writable(cx: &Reader<'_>, path: &str, user: &str) -> Result<()> {
    if inspect_as_user(cx, one_liner!(r#"[ -w "$(dirname "$FILE")" ]"#, FILE = path)).await?.rc == 0 {
        return Ok(());
    }
    Err(Fault::new(format!("{user} may not write in the directory of {path}"))
        .hint(format!("to write it as root, replace `become_user` with `become: true`, and set `owner: {user}`")))
}

impl WriteFile {
    /// Root keeps the old file, since the user may have no directory for it. The user writes the new one.
    fn command_as_user(&self, cx: &Writer<'_>, target: &Target, mode: Option<u32>) -> Result<Command> {
        let keep = cx.command(one_liner!(
            r#"[ -z "$EXISTED" ] || copy_aside "$FILE""#,
            FILE = target.path,
            EXISTED = target.existed
        ))?;
        let mode = mode.map(|mode| format!("{mode:o}"));
        let write = one_liner!(
            r#"replace_content "$FILE" "$MODE" "$OWNER""#,
            FILE = target.path,
            MODE = mode,
            OWNER = self.owner
        );
        let write = user::wrap(cx, cx.command(write.stdin(&self.content))?);
        Ok(Command { script: keep.script + &write.script, ..write })
    }

    fn new_mode(&self, cx: &Reader<'_>) -> Result<u32> {
        let is_traced =
            cx.request.masked.as_ref().is_some_and(|masked| masked.args["content"] != cx.request.args["content"]);
        let usual = if is_traced || secrets::has_known_shape(&self.content) { 0o600 } else { 0o644 };
        self.mode.as_deref().map_or(Ok(usual), parse_mode)
    }

    fn script(&self, target: &Target, mode: Option<u32>) -> Script {
        let mode = mode.map(|mode| format!("{mode:o}"));
        script!("scripts/write-file.sh", FILE = target.path, EXISTED = target.existed, MODE = mode, OWNER = self.owner)
            .stdin(&self.content)
    }

    fn undo_script(&self, target: &Target) -> Script {
        let written = sha256(&self.content);
        script!("scripts/undo-write-file.sh", FILE = target.path, EXISTED = target.existed, WRITTEN_SHA256 = written)
    }

    fn diff(&self, present: Option<&Present>, mode: u32) -> Diff {
        let unshown = |reason| Diff::unshown(&self.path, reason, &[present.map_or("", |it| &it.sha256), &self.content]);
        match present.map_or(Some(""), |present| present.content.as_deref()) {
            _ if present.map_or(mode, |present| present.mode & mode) & READABLE_BY_OTHERS == 0 => {
                unshown("no diff is shown: the file is not world-readable")
            }
            Some(before) if self.content.len() <= LARGEST_DIFF => Diff::new(&self.path, before, &self.content),
            _ => unshown("no diff is shown: the file is over 256 KiB"),
        }
    }
}

impl Action for WriteFile {
    const NAME: &str = "file.write";
    const SCOPE: Scope = Scope::Host;
    const EFFECT: Effect = Effect::Reversible;
    type Outputs = ();
    type Memo = Target;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Target>> {
        require_absolute(&self.path)?;
        let new_mode = self.new_mode(cx)?;
        let look = script!("scripts/read-file.sh", FILE = self.path, BYTES = LARGEST_DIFF + 1);
        user::require_known(cx).await?;
        let seen = inspect_as_user(cx, look).await?.ok(&format!("reading {}", self.path))?;
        let (path, rest) = seen.split_once('\n').unwrap_or_default();
        let present = Present::parse(rest);
        let mode = present.as_ref().filter(|_| self.mode.is_none()).map_or(new_mode, |present| present.mode);

        let mut change = Change::default();
        let mut parts = Vec::new();
        if present.as_ref().is_none_or(|present| present.sha256 != sha256(&self.content)) {
            let origin = self.src.as_ref().or(self.template.as_ref()).map(|file| format!(" from {file}"));
            parts.push(format!("write {}{}", self.path, origin.unwrap_or_default()));
            change = change.diff(self.diff(present.as_ref(), mode));
        }
        if present.as_ref().map_or(self.mode.is_some() || mode != 0o644, |present| present.mode != mode) {
            parts.push(format!("set the mode of {} to {mode:o}", self.path));
        }
        if let Some(owner) =
            self.owner.as_ref().filter(|owner| !present.as_ref().is_some_and(|it| it.belongs_to(owner)))
        {
            parts.push(format!("set the owner of {} to {owner}", self.path));
        }
        if parts.is_empty() {
            return Ok(Finding::settled(format!("{} is up to date", self.path)));
        }
        if let Some(user) = user::of(cx) {
            require_writable(cx, path, user).await?;
            change.notes.push(format!("it is written as {user}"));
        }
        let running = Running::of_manifest(cx, path).await?;
        let target = Target { running, path: path.to_owned(), existed: present.is_some() };
        Ok(Finding::Needed(Change { summary: parts.join("; "), ..change }, target))
    }

    async fn apply(&self, cx: &Writer<'_>, target: &Target) -> Result<Output> {
        let keeps_mode = target.existed && self.mode.is_none();
        let mode = if keeps_mode { None } else { Some(self.new_mode(cx)?) };
        let command = match user::of(cx) {
            Some(_) => self.command_as_user(cx, target, mode)?,
            None => cx.command(self.script(target, mode))?,
        };
        cx.run_job(&command).await?.ok(&format!("writing {}", self.path))?;
        Ok(Output::new(format!("wrote {}", self.path)))
    }
}

impl Reversible for WriteFile {
    async fn undo(&self, cx: &Writer<'_>, target: &Target) -> Result<Output> {
        let kept = cx.change(&format!("restoring {}", self.path), self.undo_script(target)).await?;
        let verb = if target.existed { "restored" } else { "removed" };
        let output = undone(cx, target.running.as_ref(), format!("{verb} {}", self.path)).await?;
        let host = &cx.host()?.name;
        Ok(output.leaving((!kept.is_empty()).then(|| {
            format!(
                "{} was edited on {host} after this run wrote it, and the rollback undid that edit too. To read \
                 the edited file, run on {host}:\n  sudo cat {}",
                self.path,
                quote(&kept)
            )
        })))
    }

    async fn verify_undo(&self, cx: &Writer<'_>, target: &Target, _: bool) -> Result<Output> {
        target.running.clone().unwrap_or_default().await_again(cx).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shell::rig::Rig;

    const PATH: &str = "/etc/site/it's a file";

    fn write(existed: bool) -> (Rig, WriteFile, Target) {
        let rig = Rig::blank();
        rig.write(if existed { PATH } else { "/etc/site/other" }, "old");
        let action = WriteFile {
            path: PATH.into(),
            content: "new $HOME".into(),
            src: None,
            template: None,
            mode: None,
            owner: None,
        };
        (rig, action, Target { path: PATH.into(), existed, running: None })
    }

    #[test]
    fn a_new_file_and_an_old_one_are_written_and_taken_back() {
        for existed in [false, true] {
            let (rig, action, target) = write(existed);
            let check = |rig: &Rig| assert_eq!(rig.read(PATH).unwrap(), "new $HOME");
            rig.assert_reversible(|_| action.script(&target, Some(0o640)), check, |_| action.undo_script(&target));
        }
    }

    #[test]
    fn the_undo_says_where_it_keeps_a_later_edit() {
        for existed in [false, true] {
            let (rig, action, target) = write(existed);
            rig.run(action.script(&target, None));
            rig.write(PATH, "edited");
            assert_eq!(rig.read(&rig.run(action.undo_script(&target))).unwrap(), "edited");
        }
    }
}
