use std::path::Path;

use futures::executor::block_on;

use super::*;
use crate::decide::rebuild::node_files::RebuiltNode;
use crate::formats::address::Address;
use crate::formats::version::Version;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

fn open(path: impl AsRef<Path>, key: Option<&str>) -> Result<Backup> {
    let keys = key.map(|name| Keys::read(format!("{FIXTURES}/v2/{name}").as_ref(), || None).unwrap());
    block_on(Backup::open(Location::Local(Path::new(FIXTURES).join(path)), keys, |_, _| ()))
}

#[test]
fn a_backup_of_each_format_opens_whole() {
    for (path, has_node) in [("v1/backup", false), ("v2/backup", true)] {
        let backup = open(path, Some("age")).unwrap();
        block_on(backup.verify_files()).unwrap();
        assert_eq!((backup.snapshot.keys, backup.snapshot.etcd), (7, Some(Version::minor(3, 5))));
        assert!(block_on(backup.host_files()).unwrap().iter().any(|file| file.path.ends_with("pki/ca.crt")));
        assert_eq!(block_on(backup.template()).unwrap().is_some(), has_node);
    }
    assert_eq!(open("v2/backup/snapshot.db.age", Some("age")).unwrap().snapshot.keys, 7);
}

#[test]
fn a_rebuilt_node_keeps_the_hand_edits_and_nothing_of_the_old_host() {
    let template = block_on(open("v2/backup", Some("age")).unwrap().template()).unwrap().unwrap();
    assert!(template.obstacle().is_none());
    assert!(template.copied_files().iter().any(|file| file.path.ends_with("encryption.yaml")));
    let (host, name, endpoint) = ("new".into(), "new".into(), Address::parse("api.example").unwrap());
    let members = ["192.0.2.4".to_owned()];
    let node = RebuiltNode {
        host: &host,
        name: &name,
        address: "192.0.2.4",
        reached_at: "192.0.2.4",
        members: &members,
        endpoint: &endpoint,
    };
    let manifests: String = node.manifests(&template).unwrap().into_iter().map(|(_, text)| text).collect();
    let all = manifests + &node.kubeadm_config(&template).unwrap();
    assert!(all.contains("--encryption-provider-config=") && all.contains("--advertise-address=192.0.2.4"));
    assert!(all.contains("advertise-address.endpoint: 192.0.2.4:6443\n"));
    // The restore writes the list of members.
    let old: Vec<&str> = all
        .lines()
        .filter(|line| (line.contains("10.78.2.11") || line.contains("cp1")) && !line.contains("--initial-cluster="))
        .collect();
    assert_eq!(old, [""; 0]);
}

#[test]
fn a_wrong_key_and_each_cut_or_altered_file_are_named() {
    let message = |path: &Path, key| open(path, key).and_then(|it| block_on(it.verify_files())).unwrap_err().message;
    assert!(message("v2/backup".as_ref(), None).contains("is encrypted, to age1"));
    assert!(message("v2/backup".as_ref(), Some("ssh")).ends_with("is not encrypted to the key in `identity`"));
    let hint = open("v2", None).err().unwrap().hint.unwrap();
    assert!(hint.ends_with("v2/backup"), "{hint}");

    let damages: [fn(&mut Vec<u8>); 4] =
        [|it| it.truncate(it.len() - 9), |it| it.truncate(40), Vec::clear, |it| it[100] ^= 1];
    for name in ["snapshot.db.age", "files.tar.age", "node.json.age", "backup.json", "SHA256SUMS"] {
        for (at, damage) in damages.iter().enumerate() {
            let copy = tempfile::tempdir().unwrap();
            for entry in std::fs::read_dir(format!("{FIXTURES}/v2/backup")).unwrap().flatten() {
                let mut bytes = std::fs::read(entry.path()).unwrap();
                if entry.file_name() == name {
                    damage(&mut bytes);
                }
                std::fs::write(copy.path().join(entry.file_name()), bytes).unwrap();
            }
            let said = message(copy.path(), Some("age"));
            assert!(said.contains(name) || name == "SHA256SUMS", "{name}, damage {at}: {said}");
        }
    }
}

#[test]
fn a_location_is_a_path_or_in_s3() {
    assert_eq!(Location::parse("/a:b/c").unwrap().join("d").to_string(), "/a:b/c/d");
    for text in ["https://bucket.example/x", "gs://bucket", "s3://", "s3://a b/c"] {
        assert!(
            Location::parse(text).err().unwrap().message.ends_with("is neither a path nor an S3 location"),
            "{text}"
        );
    }
}
