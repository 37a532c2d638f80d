//! The steps of restoring etcd.

use crate::model::name::HostName;
use crate::model::shell::quote;

pub mod choose;
pub mod fenced;
pub mod finish;
pub mod rejoin;
pub mod settle;
pub mod stage;
pub mod supersede;
pub mod swap;
pub mod tool;

/// Inside the data directory, which is often a mount point: only there is a swap a rename.
fn staging_dir(run: &str, data_dir: &str) -> String {
    format!("{data_dir}/runbook-staging-{run}")
}

fn delete_later(host: &HostName, kept: &str) -> String {
    format!(
        "Once you trust the restored cluster, delete the etcd data from before the restore. Run on {host}:\n  \
         sudo rm -r {}",
        quote(kept)
    )
}
