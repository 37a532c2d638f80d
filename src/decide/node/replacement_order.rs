//! Whether new control-plane nodes join before or after the old ones leave.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;

use crate::decide::etcd::membership::Membership;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;

#[derive(Debug, Serialize, JsonSchema)]
pub struct ReplacementOrder {
    /// Whether the new hosts join before the old ones leave.
    pub grows_first: bool,
    /// The old hosts, with those that are down first.
    pub leaving: Vec<HostName>,
    /// How many etcd members are not being replaced.
    pub staying: usize,
    /// For each new host, the old host that it replaces.
    pub predecessors: IndexMap<HostName, HostName>,
}

impl ReplacementOrder {
    /// Each new host replaces the old one at its position.
    pub fn decide(membership: &Membership, old: &[HostName], new: &[HostName]) -> Result<Self> {
        let predecessors: IndexMap<HostName, HostName> = new.iter().cloned().zip(old.iter().cloned()).collect();
        let misplaced = predecessors.iter().filter(|(host, predecessor)| host != predecessor && old.contains(host));
        Fault::all(misplaced.map(|(host, predecessor)| {
            Fault::new(format!("{host} is listed in `old`, but would replace {predecessor}"))
                .hint("put a rebuilt host at the same position in `old` and `new`")
        }))?;
        let healthy = membership.healthy_hosts();
        let mut leaving = old.to_vec();
        leaving.sort_by_key(|host| healthy.contains(host));
        let staying = membership.members.iter().filter(|entry| !entry.is_among(old)).count();
        Ok(Self { grows_first: membership.grows_first(old), leaving, staying, predecessors })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decide::etcd::sample::{membership, names};

    #[test]
    fn the_new_hosts_come_first_only_if_a_live_member_cannot_be_spared_and_dead_members_leave_first() {
        let cases: [(&[bool], &str, bool, &str, usize); 6] = [
            (&[true], "cp1", true, "cp1", 0),
            (&[true, true], "cp2", true, "cp2", 1),
            (&[true; 3], "cp1", false, "cp1", 2),
            (&[false, true, true], "cp1", false, "cp1", 2),
            (&[true; 3], "cp1,cp2", true, "cp1,cp2", 1),
            (&[true, false, true, true, true], "cp1,cp2", false, "cp2,cp1", 3),
        ];
        for (is_up, old, grows_first, leaving, staying) in cases {
            let order = ReplacementOrder::decide(&membership(is_up), &names(old), &names("cp8,cp9")).unwrap();
            assert_eq!(
                (order.grows_first, order.leaving, order.staying),
                (grows_first, names(leaving), staying),
                "{is_up:?}"
            );
            assert_eq!(order.predecessors["cp8"], names(old)[0]);
        }
    }

    #[test]
    fn a_rebuilt_host_replaces_only_itself() {
        let decide = |new: &str| ReplacementOrder::decide(&membership(&[true; 3]), &names("cp1,cp2"), &names(new));
        assert_eq!(decide("cp1,cp4").unwrap().predecessors["cp1"], "cp1");
        assert_eq!(decide("cp4,cp1").unwrap_err().message, "cp1 is listed in `old`, but would replace cp2");
    }
}
