//! Writes and reads tar archives, because a host may have no `tar`.

use std::io::{self, Read};
use std::path::{Component, PathBuf};

use tar::{Archive, Builder, EntryType, Header};

use super::host_file::{Account, HostFile};
use crate::model::fault::{Fault, Result};

/// An archive in GNU tar's format, to be unpacked in `/`.
pub fn pack(files: &[HostFile]) -> Result<Vec<u8>> {
    let mut builder = Builder::new(Vec::new());
    for file in files {
        append(&mut builder, file).map_err(|error| {
            Fault::new(format!("{} cannot be archived: {error}", file.path.display())).hint("rename it")
        })?;
    }
    builder.into_inner().map_err(|error| Fault::new(format!("the archive cannot be finished: {error}")))
}

fn append(builder: &mut Builder<Vec<u8>>, file: &HostFile) -> io::Result<()> {
    let mut header = Header::new_gnu();
    header.set_entry_type(if file.is_directory { EntryType::Directory } else { EntryType::Regular });
    header.set_size(file.content.len() as u64);
    header.set_mode(file.mode);
    header.set_mtime(file.modified);
    header.set_uid(file.owner.id);
    header.set_gid(file.group.id);
    // A name that is too long for the header is left out, and tar then goes by the id.
    let _ = header.set_username(file.owner.name.as_deref().unwrap_or_default());
    let _ = header.set_groupname(file.group.name.as_deref().unwrap_or_default());
    builder.append_data(&mut header, entry_name(file), file.content.as_slice())
}

/// tar unpacks no name that has `..` in it. A directory's name ends with a slash.
fn entry_name(file: &HostFile) -> PathBuf {
    let mut name = PathBuf::new();
    for component in file.path.components() {
        if let Component::Normal(part) = component {
            name.push(part);
        } else if component == Component::ParentDir {
            name.pop();
        }
    }
    if file.is_directory {
        name.push("");
    }
    name
}

/// The regular files, under their absolute paths.
pub fn unpack(bytes: &[u8]) -> io::Result<Vec<HostFile>> {
    let mut files = Vec::new();
    for entry in Archive::new(bytes).entries()? {
        let mut entry = entry?;
        let header = entry.header().clone();
        let account = |id, name: Option<&[u8]>| {
            let name = name.filter(|name| !name.is_empty());
            Account { id, name: name.map(|name| String::from_utf8_lossy(name).into_owned()) }
        };
        let mut content = Vec::new();
        entry.read_to_end(&mut content)?;
        files.extend(header.entry_type().is_file().then_some(HostFile {
            path: PathBuf::from("/").join(entry.path()?),
            is_directory: false,
            mode: header.mode()?,
            owner: account(header.uid()?, header.username_bytes()),
            group: account(header.gid()?, header.groupname_bytes()),
            modified: header.mtime()?,
            content,
        }));
    }
    Ok(files)
}

/// As much of an archive's first file as `start` has. It is empty if `start` is no archive.
pub fn first_file(start: &[u8]) -> Vec<u8> {
    let mut archive = Archive::new(start);
    let mut content = Vec::new();
    if let Some(Ok(mut entry)) = archive.entries().ok().and_then(|mut entries| entries.next()) {
        // What was read before an early end stays in `content`.
        let _ = entry.read_to_end(&mut content);
    }
    content
}

#[cfg(test)]
mod tests {
    use super::*;

    const RELEASED: &[u8] = include_bytes!("../../tests/fixtures/v1/backup/files.tar");

    fn file(path: &str, content: &[u8]) -> HostFile {
        HostFile {
            path: path.into(),
            is_directory: false,
            mode: 0o640,
            owner: Account { id: 998, name: Some("etcd".to_owned()) },
            group: Account { id: 4242, name: Some("g".repeat(40)) },
            modified: 1_700_000_000,
            content: content.to_vec(),
        }
    }

    #[test]
    fn a_file_has_the_name_and_the_format_that_gnu_tar_gave_it_in_a_released_backup() {
        let certificate = first_file(RELEASED);
        assert!(certificate.starts_with(b"-----BEGIN CERTIFICATE-----"));
        let packed = pack(&[file("/etc/kubernetes/manifests/../pki//ca.crt", &certificate)]).unwrap();
        let [own, released] = [&packed[..], RELEASED].map(|archive| Header::from_byte_slice(&archive[..512]));
        assert_eq!(own.path_bytes(), released.path_bytes());
        assert!(own.as_gnu().is_some() && released.as_gnu().is_some());
        assert_eq!(first_file(&packed), certificate);
    }

    #[test]
    fn owners_are_kept_by_id_and_by_a_name_that_fits() {
        let packed = pack(&[file("/key", b"")]).unwrap();
        let header = Header::from_byte_slice(&packed[..512]);
        assert_eq!((header.uid().unwrap(), header.username().unwrap()), (998, Some("etcd")));
        assert_eq!((header.gid().unwrap(), header.groupname().unwrap()), (4242, Some("")));
    }

    #[test]
    fn the_start_of_an_archive_gives_the_start_of_its_file() {
        assert_eq!(first_file(&RELEASED[..522]), b"-----BEGIN");
        assert!(first_file(b"").is_empty() && first_file(b"no such container").is_empty());
    }
}
