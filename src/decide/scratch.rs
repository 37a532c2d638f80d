//! The scratch etcd and API server through which a backup is read.

use crate::formats::flags::Flags;
use crate::formats::host_file::HostFile;
use crate::formats::sections::Sections;
use crate::formats::{manifest, version};
use crate::layout::kubeadm::API_SERVER;
use crate::layout::paths::manifest_path;
use crate::model::fault::Fault;
use crate::model::name::HostName;
use crate::model::text::mebibytes;
use crate::model::yaml;

/// For the programs and etcd's log, and so that the live etcd on the same disk can still grow.
const SPARE_DISK_BYTES: i64 = 1 << 30;
/// What the two processes need without any data.
const BASE_MEMORY_BYTES: i64 = 600 << 20;
/// These decide which objects the server finds, and how it reads them.
const KEPT_FLAGS: [&str; 5] =
    ["etcd-prefix", "feature-gates", "runtime-config", "emulated-version", "service-cluster-ip-range"];

/// What one host has to spare.
pub struct Room {
    pub directory: String,
    pub disk_bytes: i64,
    pub memory_bytes: i64,
    /// systemd's programs that listen on a port, and that pass connections on.
    pub listener: String,
    pub proxy: String,
    /// A free one.
    pub port: u16,
    missing_programs: Vec<String>,
}

impl Room {
    pub fn parse(sections: &Sections) -> Self {
        Self {
            directory: sections.text("directory").to_owned(),
            disk_bytes: sections.kib("disk-kib").unwrap_or(0),
            memory_bytes: sections.kib("memory-kib").unwrap_or(0),
            listener: sections.text("listener").to_owned(),
            proxy: sections.text("proxy").to_owned(),
            port: sections.text("port").parse().unwrap_or_default(),
            missing_programs: sections.lines("missing"),
        }
    }

    /// The snapshot is on the disk twice for a moment. The API server caches some kinds whole.
    pub fn faults(&self, host: &HostName, snapshot_bytes: i64) -> Vec<Fault> {
        let twice = snapshot_bytes.saturating_mul(2);
        let lack = |what: &str, has: i64, needs: i64, hint: &str| {
            let sizes = format!("it has {} free, and needs {}", mebibytes(has), mebibytes(needs));
            (has < needs)
                .then(|| Fault::new(format!("{host} has too little {what} to read the backup: {sizes}")).hint(hint))
        };
        let disk = format!("disk space in {}", self.directory);
        let more_disk = "free some space there, or point `runbook_host_dir` at a larger disk";
        let missing = |program: &String| Fault::new(format!("{host} has no {program}")).hint("install it there");
        [
            lack(&disk, self.disk_bytes, twice.saturating_add(SPARE_DISK_BYTES), more_disk),
            lack("memory", self.memory_bytes, twice.saturating_add(BASE_MEMORY_BYTES), "free some memory there"),
        ]
        .into_iter()
        .flatten()
        .chain(self.missing_programs.iter().map(missing))
        .collect()
    }
}

/// How the API server must be set up to read a backup.
#[derive(Debug, Default, PartialEq)]
pub struct ApiSettings {
    pub image: String,
    pub flags: Vec<String>,
    /// The text of the backup's encryption configuration.
    pub encryption: Option<String>,
}

impl ApiSettings {
    /// `live` is the manifest of a control-plane node, which stands in for one that the backup lacks. `version` is the
    /// snapshot's own.
    pub fn choose(files: &[HostFile], live: &str, version: Option<&str>) -> Self {
        let text_at = |path: &str| files.iter().find(|file| file.path.as_os_str() == path).map(HostFile::text);
        let saved = text_at(&manifest_path(API_SERVER));
        let source = saved.as_deref().unwrap_or(live);
        let flags: Flags = manifest::flags(source).unwrap_or_default();
        let mut image = manifest::image(source).unwrap_or_default();
        let is_other_version = |version: &&str| saved.is_none() && version::tag(&image) != version.replace('+', "_");
        let is_same_version = version.filter(is_other_version).is_none();
        if let Some(version) = version.filter(|_| !is_same_version) {
            let repository =
                image.rsplit_once(&format!(":{}", version::tag(&image))).map_or(&*image, |(start, _)| start);
            image = format!("{repository}:{}", version.replace('+', "_"));
        }
        // Another version may not know today's feature gates.
        let applies = |name: &&&str| is_same_version || ["etcd-prefix", "service-cluster-ip-range"].contains(*name);
        let kept = KEPT_FLAGS
            .iter()
            .filter(applies)
            .flat_map(|name| flags.all(name).map(move |value| format!("--{name}={value}")));
        let named =
            flags.get("encryption-provider-config").and_then(|path| text_at(&manifest::host_path(source, path)?));
        let is_encryption =
            |text: &String| yaml::parse("", text).is_ok_and(|it| it.value()["kind"] == "EncryptionConfiguration");
        let any = || files.iter().map(HostFile::text).find(is_encryption);
        Self { flags: kept.collect(), encryption: if saved.is_some() { named } else { named.or_else(any) }, image }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ENCRYPTION: &str = "kind: EncryptionConfiguration";

    fn pod(tag: &str, flag: &str) -> String {
        format!(
            "spec:
  containers:
  - image: registry:5000/kube-apiserver:{tag}
    command: [kube-apiserver, --etcd-prefix=/k, --feature-gates=A=true, --etcd-servers=x, {flag}]
    volumeMounts: [{{name: keys, mountPath: /in}}]
  volumes: [{{name: keys, hostPath: {{path: /out}}}}]"
        )
    }

    #[test]
    fn the_server_is_the_backups_own_or_as_near_to_it_as_is_known() {
        let live = pod("v1.34.3", "--v=2");
        let saved =
            HostFile::of_text(&manifest_path(API_SERVER), &pod("v1.33.4", "--encryption-provider-config=/in/e"));
        let files = [
            HostFile::of_text("/a/old", &format!("{ENCRYPTION} # old")),
            HostFile::of_text("/out/e", ENCRYPTION),
            saved,
        ];
        let chosen = |files, version| {
            let ApiSettings { image, flags, encryption } = ApiSettings::choose(files, &live, version);
            format!(
                "{} {} {}",
                image.trim_start_matches("registry:5000/kube-apiserver:"),
                flags.join(" "),
                encryption.unwrap_or_default()
            )
        };
        assert_eq!(
            chosen(&files, Some("v1.32.0")),
            format!("v1.33.4 --etcd-prefix=/k --feature-gates=A=true {ENCRYPTION}")
        );
        assert_eq!(chosen(&files[1..2], Some("v1.33.1")), format!("v1.33.1 --etcd-prefix=/k {ENCRYPTION}"));
        assert_eq!(chosen(&[], None), "v1.34.3 --etcd-prefix=/k --feature-gates=A=true ");
    }

    #[test]
    fn a_host_needs_room_for_the_snapshot_twice() {
        let faults = |disk: &str, memory: &str| {
            let room =
                Room::parse(&[("disk-kib", disk), ("memory-kib", memory), ("directory", "/d")].into_iter().collect());
            room.faults(&"cp1".into(), 1 << 30).into_iter().map(|fault| fault.message).collect::<String>()
        };
        assert_eq!(faults("3200000", "2800000"), "");
        assert!(faults("3000000", "2800000").starts_with("cp1 has too little disk space in /d"));
        assert!(faults("3200000", "").starts_with("cp1 has too little memory"));
    }
}
