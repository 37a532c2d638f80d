//! What a new host needs in order to equal its peers.

pub mod cni;
pub mod configz;
pub mod host_setup;
pub mod hosts_file;
pub mod kernel;
pub mod kubelet;
pub mod kubelet_flags;
pub mod plan;
#[cfg(test)]
pub mod tests;
pub mod timers;

use plan::{Comparison, SetupPlan};

impl SetupPlan {
    pub fn new(seen: &Comparison<'_>) -> Self {
        let mut plan = Self::default();
        kernel::add_modules(&mut plan, seen);
        kernel::add_sysctls(&mut plan, seen);
        hosts_file::add(&mut plan, seen);
        cni::add(&mut plan, seen);
        kubelet::add(&mut plan, seen);
        if seen.is_control_plane {
            timers::add(&mut plan, seen);
        }
        plan
    }
}
