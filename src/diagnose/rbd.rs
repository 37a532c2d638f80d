//! Claims that Kubernetes' own rbd provisioner fails.

use indexmap::IndexMap;

use super::{Condition, Finding, Next};
use crate::cluster::collect::diagnostic_data::Provisioner;
use crate::decide::rbd::{self, REMOVED_IN, USE_CSI};
use crate::decide::storage::Storage;
use crate::model::text;

const NO_PROGRAM: &str = "executable file not found";

pub fn check(storage: &Storage, provisioner: &Provisioner) -> Vec<Finding> {
    let is_removed = provisioner.version >= REMOVED_IN;
    // A claim with no failure yet is only new.
    let mut failing = IndexMap::<bool, (Vec<String>, &str)>::new();
    for (name, (claim, _)) in rbd::pending(storage) {
        if let Some(said) = rbd::failure(&provisioner.failures, claim).or(is_removed.then_some("")) {
            failing.entry(said.contains(NO_PROGRAM)).or_insert((Vec::new(), said)).0.push(name);
        }
    }
    let finding = |(lacks_program, (claims, said)): (bool, (Vec<String>, &str))| {
        let (condition, cause, next) = match lacks_program {
            _ if is_removed => (
                Condition::RbdRemoved,
                format!("Kubernetes {} has no rbd provisioner.", provisioner.version),
                Next::Person(USE_CSI.to_owned()),
            ),
            true => (
                Condition::RbdMissing,
                format!("{}\nThe controller-manager's image has no rbd binary.", said.trim()),
                remedy(provisioner),
            ),
            false => (
                Condition::RbdFailing,
                said.to_owned(),
                Next::Person("fix the StorageClass, its Secret or Ceph, as that event says".to_owned()),
            ),
        };
        Finding::new(condition, format!("Pending: {}.\n{cause}", text::list(&claims)), next)
    };
    failing.into_iter().map(finding).collect()
}

fn remedy(provisioner: &Provisioner) -> Next {
    const RUNBOOK: &str = "controller-manager-on-host";
    match &provisioner.instances {
        none if none.is_empty() => Next::Person(format!(
            "run `runbook apply {RUNBOOK}.yaml -i INVENTORY` with an inventory of the kubeadm control-plane nodes, or \
             {USE_CSI}"
        )),
        all if all.values().any(|instance| instance.has_rbd) => Next::Apply(RUNBOOK, Vec::new()),
        _ => Next::Person(format!(
            "no control-plane node has the rbd binary; install ceph-common on one, then run: runbook apply \
             {RUNBOOK}.yaml -i INVENTORY"
        )),
    }
}
