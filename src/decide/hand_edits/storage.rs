//! Where etcd's files are on the host, and where they would be looked for once kubeadm has written the manifest again.

use std::path::Path;

use super::etcd::{configured_data_dir, configured_flags};
use crate::formats::flags::Flags;
use crate::formats::manifest;
use crate::layout::paths::DEFAULT_ETCD_DIR;
use crate::model::Value;

/// A directory's path on the host. It has none if no volume holds it.
#[derive(Debug, PartialEq, Eq)]
pub struct Location {
    pub now: Option<String>,
    pub after: Option<String>,
}

pub struct Storage {
    pub data: Location,
    pub log: Location,
}

fn log_dir(flags: &Flags, data_dir: &str) -> String {
    flags.get("wal-dir").map_or_else(|| format!("{}/member/wal", data_dir.trim_end_matches('/')), str::to_owned)
}

impl Storage {
    pub fn of(manifest: &str, config: &Value) -> Self {
        let flags = manifest::flags(manifest).unwrap_or_default();
        let data_now = flags.get("data-dir").unwrap_or(DEFAULT_ETCD_DIR);
        let configured = configured_flags(config);
        let volume = configured_data_dir(config);
        let data_after = configured.get("data-dir").unwrap_or(volume);
        // kubeadm's one volume for data has the same path in the container as on the host.
        let locate = |now: &str, after: &str| Location {
            now: manifest::host_path(manifest, now),
            after: Path::new(after).starts_with(volume).then(|| after.trim_end_matches('/').to_owned()),
        };
        Self {
            data: locate(data_now, data_after),
            log: locate(&log_dir(&flags, data_now), &log_dir(&configured, data_after)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn the_data_is_where_the_volume_says_and_goes_where_the_configuration_says() {
        let wal = json!({"extraArgs": {"wal-dir": "/wal"}});
        for (flag, host_path, local, data, log) in [
            ("", "/var/lib/etcd", json!({}), "/var/lib/etcd > /var/lib/etcd", ""),
            ("", "/new", json!({}), "/new > /var/lib/etcd", "/new/member/wal > /var/lib/etcd/member/wal"),
            ("", "/new", json!({"dataDir": "/new/"}), "/new > /new", "/new/member/wal > /new/member/wal"),
            ("--data-dir=/var/lib/etcd/b", "/a", json!({"dataDir": "/a"}), "/a/b > /a", ""),
            ("--data-dir=/other", "/a", json!({"dataDir": "/a"}), "none > /a", ""),
            ("--wal-dir=/wal", "/a", json!({"dataDir": "/a"}), "/a > /a", "/ssd > /a/member/wal"),
            ("--wal-dir=/wal", "/var/lib/etcd", wal, "/var/lib/etcd > /var/lib/etcd", "/ssd > none"),
        ] {
            let mounts = json!([{"name": "data", "mountPath": "/var/lib/etcd"}, {"name": "wal", "mountPath": "/wal"}]);
            let pod = json!({"spec": {
                "containers": [{"command": ["--data-dir=/var/lib/etcd", flag], "volumeMounts": mounts}],
                "volumes": [{"name": "data", "hostPath": {"path": host_path}}, {"name": "wal", "hostPath": {"path": "/ssd"}}],
            }});
            let storage = Storage::of(&pod.to_string(), &json!({"etcd": {"local": local}}));
            let shown = |it: Location| [it.now, it.after].map(|path| path.unwrap_or("none".to_owned())).join(" > ");
            assert_eq!(shown(storage.data), data);
            assert!(log.is_empty() || shown(storage.log) == log, "{log}");
        }
    }
}
