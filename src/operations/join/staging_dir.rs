//! Files that a join sends ahead. They wait in the new host's memory, as some hold keys.

use crate::formats::host_file::HostFile;
use crate::model::fault::Result;
use crate::operations::context::Writer;
use crate::shell::{Script, one_liner, script};

pub struct StagingDir;

impl StagingDir {
    pub fn path(cx: &Writer<'_>) -> String {
        format!("/run/runbook-join-{}", cx.job.run)
    }

    /// Gives the file's path on the host.
    pub async fn send(cx: &Writer<'_>, name: &str, content: &[u8]) -> Result<String> {
        let directory = Self::path(cx);
        let script = script!("scripts/receive.sh", DIRECTORY = directory, NAME = name, LENGTH = content.len());
        cx.host()?.upload(cx.permit, script, content).await?.ok(&format!("sending {name}"))?;
        Ok(format!("{directory}/{name}"))
    }

    /// Sends a file, and gives the script that puts it at `path`. The undo of a preparation takes it away again.
    pub async fn send_for(cx: &Writer<'_>, name: &str, content: &[u8], path: &str, mode: &str) -> Result<Script> {
        let source = Self::send(cx, name, content).await?;
        Ok(one_liner!(r#"put_file "$FILE" "$MODE" < "$SOURCE""#, FILE = path, MODE = mode, SOURCE = source))
    }

    /// Sends another host's file, and gives the script that puts it at `path` with its owner and mode.
    pub async fn send_copy(cx: &Writer<'_>, name: &str, file: &HostFile, path: &str) -> Result<Script> {
        Ok(place(&Self::send(cx, name, &file.content).await?, file, path))
    }

    /// The join's own command cannot do this, as a resume may send it all again after that has ended.
    pub async fn clear(cx: &Writer<'_>) -> Result<()> {
        let remove = one_liner!(r#"rm -rf "$DIRECTORY""#, DIRECTORY = Self::path(cx));
        cx.host()?.upload(cx.permit, remove, tokio::io::empty()).await?.ok("removing the join's files").map(drop)
    }
}

fn place(source: &str, file: &HostFile, path: &str) -> Script {
    script!(
        "scripts/place-file.sh",
        SOURCE = source,
        FILE = path,
        OWNER = file.owner.name_or_id(),
        OWNER_ID = file.owner.id,
        GROUP = file.group.name_or_id(),
        GROUP_ID = file.group.id,
        MODE = format!("{:o}", file.mode),
        MODIFIED = file.modified
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::host_file::Account;
    use crate::shell::rig::Rig;

    const PATH: &str = "/etc/the 'keys'/$a *.key";

    /// The rig has only the id 0, so a copy succeeds only if that one is chosen.
    fn copy(rig: &Rig, name: &str, id: u64) -> Result<String, String> {
        let account = || Account { id, name: Some(name.to_owned()) };
        let file = HostFile {
            path: PATH.into(),
            is_directory: false,
            mode: 0o640,
            owner: account(),
            group: account(),
            modified: 1_700_000_000,
            content: Vec::new(),
        };
        rig.write("/run/sent", "key");
        rig.try_run(place("/run/sent", &file, PATH))
    }

    #[test]
    fn a_copy_gets_its_mode_and_its_owner_by_name_or_else_by_id() {
        for (name, id) in [("etcd", 998), ("stranger", 0)] {
            let rig = Rig::blank();
            rig.write("/etc/passwd", "etcd:x:0:0::/:/bin/sh\n");
            rig.write("/etc/group", "etcd:x:0:\n");
            copy(&rig, name, id).unwrap();
            assert_eq!(rig.read(PATH).as_deref(), Some("key"));
            assert_eq!(rig.sh("stat -c '%a %Y' /etc/the*/*"), "640 1700000000\n");
        }
    }

    #[test]
    fn a_copy_is_private_until_it_has_its_owner_and_a_failed_one_leaves_the_old_file() {
        let rig = Rig::blank();
        rig.write(PATH, "old");
        rig.install("chown", "#!/bin/sh\nstat -c %a /etc/the*/.runbook.* >&2\nexit 1\n");
        let before = rig.state();
        assert_eq!(copy(&rig, "etcd", 0).unwrap_err(), "600\n");
        assert_eq!(rig.state(), before);
    }
}
