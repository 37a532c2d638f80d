//! Reads a host's files with their owners and modes, to copy or to archive them. They pass through memory only.

use super::context::Reader;
use crate::cluster::collect::files;
use crate::decide::host_change::Files;
use crate::formats::archive;
use crate::formats::host_file::HostFile;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::shell::{Script, script};

/// Kubespray may keep a certificate for every node beside etcd's own.
const LARGEST_OUTPUT: usize = 48 << 20;

fn read_script(paths: &[String]) -> Script {
    script!("scripts/read-files.sh", PATHS = paths.join("\n"))
}

/// These files and directories, and all that is in them. A link counts as what it points to.
pub async fn read_files(cx: &Reader<'_>, host: &HostName, paths: &[String]) -> Result<Vec<HostFile>> {
    let exit = cx.cluster.fleet.host(host)?.inspect_up_to(read_script(paths), LARGEST_OUTPUT).await?;
    // Its output holds keys, so no fault may quote it.
    let unreadable = |cause: &str| Fault::new(format!("{} cannot be read on {host}: {cause}", paths.join(", ")));
    if exit.rc != 0 {
        return Err(unreadable(exit.stderr.trim()).hint("make every file there readable, and remove broken links"));
    }
    HostFile::parse_all(&exit.stdout)
        .ok_or_else(|| unreadable("there is more than 32 MiB").hint("move the large files elsewhere"))
}

/// The text of those of them that exist.
pub async fn read_texts(cx: &Reader<'_>, host: &HostName, paths: &[String]) -> Result<Files> {
    let missing = files::missing(cx.cluster, host, paths).await?;
    let present: Vec<String> = paths.iter().filter(|path| !missing.contains(path)).cloned().collect();
    if present.is_empty() {
        return Ok(Files::new());
    }
    let found = read_files(cx, host, &present).await?.into_iter().filter(|file| !file.is_directory);
    Ok(found.map(|file| (file.path.display().to_string(), file.text())).collect())
}

/// The files and directories as a tar archive.
pub async fn pack(cx: &Reader<'_>, host: &HostName, paths: &[String]) -> Result<Vec<u8>> {
    archive::pack(&read_files(cx, host, paths).await?).map_err(|fault| fault.within(host))
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::MetadataExt;
    use std::process::Command;

    use super::*;
    use crate::shell::rig::Rig;

    const FILES: &str = r#"set -e; umask 077; mkdir -p '/srv/the keys/empty' /srv/other; cd '/srv/the keys'
        printf 'k\0\377' > ca.key; chmod 640 ca.key; touch -d @1700000000 ca.key
        : > ./-n; echo odd > "$(printf '.a\n*\377 ')"; echo long > "$(printf %0150d 7)"
        echo linked > ../other/file; ln -s ../other/file link; ln -s ../other directory; mkfifo pipe"#;

    #[test]
    fn tar_unpacks_what_was_read_from_a_host_without_it() {
        let rig = Rig::blank();
        rig.sh(FILES);
        let files = HostFile::parse_all(&rig.run(read_script(&["/srv/the keys".to_owned()]))).unwrap();
        let directory = tempfile::tempdir().unwrap();
        std::fs::write(directory.path().join("files.tar"), archive::pack(&files).unwrap()).unwrap();
        let unpacked = Command::new("tar").args(["-xpf", "files.tar"]).current_dir(directory.path()).output().unwrap();
        assert!(unpacked.status.success(), "{unpacked:?}");

        let top = directory.path().join("srv/the keys");
        let read = |name: &[u8]| std::fs::read(top.join(OsStr::from_bytes(name))).unwrap();
        assert_eq!(read(b"ca.key"), b"k\0\xff");
        assert_eq!(read(b"-n"), b"");
        assert_eq!(read(b".a\n*\xff "), b"odd\n");
        assert_eq!(read(format!("{:0150}", 7).as_bytes()), b"long\n");
        assert_eq!(read(b"link"), b"linked\n");
        assert_eq!(read(b"directory/file"), b"linked\n");
        let [key, empty] = ["ca.key", "empty"].map(|name| top.join(name).metadata().unwrap());
        assert_eq!((key.mode(), key.mtime(), empty.mode()), (0o100_640, 1_700_000_000, 0o040_700));
    }

    #[test]
    fn a_missing_file_or_a_broken_link_fails_by_name() {
        let rig = Rig::blank();
        rig.sh("mkdir -p /srv/keys && ln -s gone /srv/keys/ca.key && echo key > /srv/keys/sa.key");
        for (path, named) in [("/srv/missing", "/srv/missing"), ("/srv/keys", "/srv/keys/ca.key")] {
            let said = rig.try_run(read_script(&[path.to_owned()])).unwrap_err();
            assert!(said.contains(named), "{said}");
        }
    }
}
