//! File systems that Kubernetes or etcd cannot write to.

use indexmap::IndexMap;

use super::Subject;
use crate::decide::health::host::Disk;
use crate::diagnose::{Condition, Finding};
use crate::model::text::{self, mebibytes};

/// etcd needs 64 MB for its next log file. Well before this, kubelet reports DiskPressure.
const LEAST_FREE_BYTES: i64 = 100 << 20;
const LEAST_FREE_INODES: i64 = 200;

pub fn check(host: &Subject<'_>) -> Vec<Finding> {
    let mut by_mount = IndexMap::<&str, Vec<&Disk>>::new();
    for disk in &host.health.disks {
        by_mount.entry(&disk.mount_point).or_default().push(disk);
    }
    by_mount.values().filter_map(|directories| finding(directories)).collect()
}

fn finding(directories: &[&Disk]) -> Option<Finding> {
    let disk = directories.last()?;
    let mount = &disk.mount_point;
    // A small file system, such as one for logs, is not full for having little.
    let (problem, advice) = if disk.is_read_only {
        ("is read-only".to_owned(), format!("look for disk errors in `dmesg`, then remount {mount} for writing"))
    } else if disk.free_bytes < LEAST_FREE_BYTES.min(disk.bytes / 20) {
        let advice = format!("free space on {mount}, but delete nothing in etcd's `member` directory");
        (format!("has {} free", mebibytes(disk.free_bytes)), advice)
    } else if disk.free_inodes < LEAST_FREE_INODES.min(disk.inodes / 20) {
        let advice = format!(
            "delete files on {mount}; this shows where most are:\n  sudo du -x --inodes {mount} | sort -n | tail"
        );
        (format!("has {} of {} inodes free", disk.free_inodes, disk.inodes), advice)
    } else {
        return None;
    };
    let names: Vec<&str> = directories.iter().map(|disk| disk.directory.as_str()).collect();
    let evidence = format!("The file system at {mount} {problem}. It holds {}.", text::list(&names));
    Some(Finding::advise(Condition::DiskFull, evidence, advice))
}
