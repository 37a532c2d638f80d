//! The steps of making the control plane again from a backup. Restoring etcd's data is left to `restore`'s steps.

pub mod choose;
pub mod endpoint;
mod explanation;
pub mod install;
mod new_host;
pub mod nodes;
mod old_cluster;

use crate::cluster::store::backup::Backup;
use crate::decide::rebuild::template::Template;
use crate::model::fault::{Fault, Result};

/// It refuses a backup that cannot be rebuilt from, and names what that lacks.
async fn template(backup: &Backup) -> Result<Template> {
    let unusable = |fault: Fault| fault.within(format!("{} cannot be rebuilt from", backup.location));
    let Some(template) = backup.template().await? else {
        let lacks = match backup.record {
            Some(_) => "it has the keys, but no static pod manifests and no kubelet settings",
            None => "it is only a snapshot, with no keys, no static pod manifests and no kubelet settings",
        };
        return Err(unusable(Fault::new(lacks).hint(
            "use the directory of a newer backup, or set one node up by hand as the manual of rebuild-control-plane says",
        )));
    };
    template.obstacle().map_or(Ok(template), |fault| Err(unusable(fault)))
}
