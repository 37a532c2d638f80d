//! An RKE2 machine that Rancher waits for.

pub mod causes;
pub mod forget_password;
pub mod joined;

use crate::decide::rke2::Rke2;
use crate::decide::rke2::causes::{Cause, CheckResults, Remedy};
use crate::decide::rke2::machine::Machine;
use crate::layout::rke2::RANCHER_DIR;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;

fn machine<'a>(rke2: &'a Rke2, host: &HostName) -> Result<&'a Machine> {
    let never = || {
        Fault::new(format!("{host} has no Rancher or RKE2 files under {RANCHER_DIR}"))
            .hint("run Rancher's registration command on it")
    };
    rke2.machines.get(host).ok_or_else(|| rke2.unseen.get(host).cloned().unwrap_or_else(never))
}

fn told(cause: &Cause) -> String {
    format!("{}: {}", cause.check.words(), cause.evidence)
}

fn for_a_person(results: &CheckResults) -> impl Iterator<Item = Fault> {
    results.causes.iter().filter_map(|cause| match &cause.remedy {
        Remedy::Person(advice) => Some(Fault::new(told(cause)).hint(advice)),
        Remedy::Start { .. } | Remedy::ForgetPassword { .. } => None,
    })
}

fn as_follow_up(fault: Fault) -> String {
    format!("{} Next: {}", fault.message, fault.hint.unwrap_or_default())
}
