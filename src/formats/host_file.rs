//! A host's file or directory, as the shell function `print_files` prints it.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};

const TYPE_BITS: u32 = 0o170_000;
const DIRECTORY: u32 = 0o040_000;
/// What `stat` prints for an id that has no name.
const NO_NAME: &str = "UNKNOWN";

/// A user or a group.
pub struct Account {
    pub id: u64,
    pub name: Option<String>,
}

/// It has no `Debug`, because its content may be a key.
pub struct HostFile {
    pub path: PathBuf,
    pub is_directory: bool,
    pub mode: u32,
    pub owner: Account,
    pub group: Account,
    /// In seconds since 1970.
    pub modified: u64,
    pub content: Vec<u8>,
}

impl Account {
    fn parse(id: &str, name: &str) -> Option<Self> {
        Some(Self { id: id.parse().ok()?, name: (name != NO_NAME).then(|| name.to_owned()) })
    }

    pub fn name_or_id(&self) -> String {
        self.name.clone().unwrap_or_else(|| self.id.to_string())
    }
}

impl HostFile {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.content).into_owned()
    }

    #[cfg(test)]
    pub fn of_text(path: &str, text: &str) -> Self {
        let root = || Account { id: 0, name: None };
        let content = text.as_bytes().to_vec();
        Self { path: path.into(), is_directory: false, mode: 0o600, owner: root(), group: root(), modified: 0, content }
    }

    /// In the order of their paths. `None` if the text was cut off, or is something else.
    pub fn parse_all(printed: &str) -> Option<Vec<Self>> {
        let lines: Vec<&str> = printed.lines().collect();
        let mut files = lines.chunks(3).map(Self::parse).collect::<Option<Vec<_>>>()?;
        files.sort_by(|one, other| one.path.cmp(&other.path));
        files.dedup_by(|one, other| one.path == other.path);
        Some(files)
    }

    fn parse(lines: &[&str]) -> Option<Self> {
        let &[status, path, content] = lines else { return None };
        let fields: Vec<&str> = status.split(':').collect();
        let &[mode, owner_id, owner, group_id, group, modified] = fields.as_slice() else { return None };
        let mode = u32::from_str_radix(mode, 16).ok()?;
        Some(Self {
            path: OsString::from_vec(BASE64_STANDARD.decode(path).ok()?).into(),
            is_directory: mode & TYPE_BITS == DIRECTORY,
            mode: mode & !TYPE_BITS,
            owner: Account::parse(owner_id, owner)?,
            group: Account::parse(group_id, group)?,
            modified: modified.parse().unwrap_or_default(),
            content: BASE64_STANDARD.decode(content).ok()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: &str = "81a0:998:etcd:4242:UNKNOWN:1700000000\nL2Evaw==\na2V5\n";

    #[test]
    fn files_and_directories_are_read_in_the_order_of_their_paths() {
        let files = HostFile::parse_all(&format!("{KEY}41c0:0:root:0:root:1\nL2E=\n\n")).unwrap();
        let listed =
            Vec::from_iter(files.iter().map(|file| (file.path.to_str().unwrap(), file.is_directory, file.mode)));
        assert_eq!(listed, [("/a", true, 0o700), ("/a/k", false, 0o640)]);
        assert_eq!([files[1].owner.name_or_id(), files[1].group.name_or_id()], ["etcd", "4242"]);
        assert_eq!(files[1].content, b"key");
    }

    #[test]
    fn output_that_was_cut_at_any_line_is_refused() {
        for kept in 0..=3 {
            let lines: Vec<&str> = KEY.lines().take(kept).chain(["[output cut at 9 bytes]"]).collect();
            assert!(HostFile::parse_all(&lines.join("\n")).is_none(), "{lines:?}");
        }
    }
}
