//! `file.write`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::file::{require_absolute, undone};
use crate::actions::{Action, Reversible};
use crate::model::digest::sha256;
use crate::model::fault::{Fault, Result};
use crate::model::secrets;
use crate::model::work::{Change, Diff, Finding, Output};
use crate::operations::context::{Reader, Writer};
use crate::operations::running::Running;

/// Writes a text file whole or not at all. The old one is kept on the host.
#[derive(Deserialize, JsonSchema)]
pub struct WriteFile {
    /// An absolute path, in a folder that exists.
    path: String,
    /// The whole text.
    content: String,
    /// In octal. An existing file keeps its mode; a new one gets 0644, or 0600 if it holds a secret.
    mode: Option<String>,
    /// `user` or `user:group`.
    owner: Option<String>,
}

#[derive(Serialize, Deserialize)]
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

/// A mode's number in decimal, such as 420 for 0644, is all that is left of it in JSON. Read as octal, it makes no sense.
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

impl WriteFile {
    fn new_mode(&self, cx: &Reader<'_>) -> Result<u32> {
        let is_traced =
            cx.request.masked.as_ref().is_some_and(|masked| masked.args["content"] != cx.request.args["content"]);
        let usual = if is_traced || secrets::has_known_shape(&self.content) { 0o600 } else { 0o644 };
        self.mode.as_deref().map_or(Ok(usual), parse_mode)
    }

    fn diff(&self, present: Option<&Present>, mode: u32) -> Diff {
        let unshown = |reason| Diff::unshown(&self.path, reason, &[present.map_or("", |it| &it.sha256), &self.content]);
        match present.map_or(Some(""), |present| present.content.as_deref()) {
            _ if present.map_or(mode, |present| present.mode & mode) & READABLE_BY_OTHERS == 0 => {
                unshown("no diff is shown of a file that others cannot read")
            }
            Some(before) if self.content.len() <= LARGEST_DIFF => Diff::new(&self.path, before, &self.content),
            _ => unshown("no diff is shown of a file over 256 KiB"),
        }
    }
}

impl Action for WriteFile {
    type Memo = Target;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Target>> {
        const LOOK: &str = r#"[ -d "$(dirname "$path")" ] || { echo "its folder does not exist" >&2; exit 1; }
            readlink -f "$path"; [ -e "$path" ] || exit 0
            stat -Lc '%a %U %G %u %g' "$path"; sha256sum < "$path"; head -c "$bytes" "$path""#;
        require_absolute(&self.path)?;
        let (new_mode, bytes) = (self.new_mode(cx)?, (LARGEST_DIFF + 1).to_string());
        let look = cx.script(LOOK, &[("path", &self.path), ("bytes", &bytes)]);
        let seen = cx.host()?.probe(&look).await?.ok(&format!("reading {}", self.path))?;
        let (path, rest) = seen.split_once('\n').unwrap_or_default();
        let present = Present::parse(rest);
        let mode = present.as_ref().filter(|_| self.mode.is_none()).map_or(new_mode, |present| present.mode);

        let (mut change, mut parts) = (Change::default(), Vec::new());
        if present.as_ref().is_none_or(|present| present.sha256 != sha256(&self.content)) {
            parts.push(format!("write {}", self.path));
            change = change.diff(self.diff(present.as_ref(), mode));
        }
        if present.as_ref().map_or(self.mode.is_some() || mode != 0o644, |present| present.mode != mode) {
            parts.push(format!("set the mode of {} to {mode:o}", self.path));
        }
        if let Some(owner) =
            self.owner.as_ref().filter(|owner| !present.as_ref().is_some_and(|it| it.belongs_to(owner)))
        {
            parts.push(format!("give {} to {owner}", self.path));
        }
        if parts.is_empty() {
            return Ok(Finding::settled(format!("{} is as wanted", self.path)));
        }
        let running = Running::of_manifest(cx, path).await?;
        let target = Target { running, path: path.to_owned(), existed: present.is_some() };
        Ok(Finding::Needed(Change { summary: parts.join("; "), ..change }, target))
    }

    async fn apply(&self, cx: &Writer<'_>, target: &Target) -> Result<Output> {
        let keeps_mode = target.existed && self.mode.is_none();
        let mode = &if keeps_mode { String::new() } else { format!("{:o}", self.new_mode(cx)?) };
        let script = if target.existed {
            r#"copy_aside "$path"; replace_content "$path" "$mode" "$owner""#
        } else {
            r#"replace_content "$path" "$mode" "$owner""#
        };
        let command = cx.script(
            script,
            &[("path", &target.path), ("mode", mode), ("owner", self.owner.as_deref().unwrap_or_default())],
        );
        cx.change(&format!("writing {}", self.path), command.stdin(&self.content)).await?;
        Ok(Output::new(format!("wrote {}", self.path)))
    }
}

impl Reversible for WriteFile {
    async fn undo(&self, cx: &Writer<'_>, target: &Target) -> Result<Output> {
        // Prints where the file's text goes, if that is neither what this step wrote nor what was there before.
        const EDITED: &str = r#"if [ -f "$path" ] && [ "$(sha256sum < "$path" | cut -c1-64)" != "$written" ]; then
            cmp -s "$path" "$aside$path" || printf %s "$aside$path$suffix"
        fi
        "#;
        let (undo, suffix) =
            if target.existed { (r#"restore_copy "$path""#, ".undone") } else { (r#"set_aside "$path""#, "") };
        let variables = [("path", target.path.as_str()), ("written", &sha256(&self.content)), ("suffix", suffix)];
        let script = [r#"[ -z "$suffix" ] || [ -e "$aside$path" ] || exit 0; "#, EDITED, undo].concat();
        let kept = cx.change(&format!("restoring {}", self.path), cx.script(&script, &variables)).await?;
        let output = undone(cx, target.running.as_ref(), format!("{} is as it was", self.path)).await?;
        let host = &cx.host()?.name;
        Ok(output.leaving(
            (!kept.is_empty()).then(|| format!("{} had changed again on {host}; that text is in {kept}", self.path)),
        ))
    }

    async fn verify_undo(&self, cx: &Writer<'_>, target: &Target, _: bool) -> Result<Output> {
        target.running.clone().unwrap_or_default().await_again(cx).await
    }
}
