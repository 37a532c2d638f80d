//! Members of one cluster whose data differs. etcd itself raises no alarm for that by default.

use std::collections::BTreeMap;

use crate::model::fault::Fault;
use crate::model::name::HostName;
use crate::model::text;

/// One member's revision in two rounds of questions to all members.
#[derive(Clone, Copy)]
pub struct Revisions {
    pub first: i64,
    /// From a linearizable read, so it includes every write that any member had applied in the first round.
    pub second: i64,
}

#[derive(Clone, Debug)]
pub struct Inconsistency {
    revisions: BTreeMap<HostName, i64>,
    /// The members that differ from the majority. It is empty if no majority agrees.
    pub minority: Vec<HostName>,
}

impl Inconsistency {
    /// Members with the same data have all passed through one revision between the rounds, however fast the writes.
    pub fn find(members: &BTreeMap<HostName, Revisions>) -> Option<Self> {
        let never_at = |revision: i64| -> Vec<HostName> {
            let others = members.iter().filter(|(_, seen)| !(seen.first..=seen.second).contains(&revision));
            others.map(|(host, _)| host.clone()).collect()
        };
        let differing = members.values().map(|seen| never_at(seen.first)).min_by_key(Vec::len)?;
        if differing.is_empty() {
            return None;
        }
        Some(Self {
            revisions: members.iter().map(|(host, seen)| (host.clone(), seen.second)).collect(),
            minority: if 2 * differing.len() < members.len() { differing } else { Vec::new() },
        })
    }

    pub fn describe(&self) -> String {
        let each: Vec<String> = self.revisions.iter().map(|(host, revision)| format!("{revision} on {host}")).collect();
        format!("etcd's members have different data: the revision is {}", text::list(&each))
    }

    pub fn fault(&self) -> Fault {
        Fault::new(self.describe()).hint("`runbook status` says which member to rebuild")
    }
}

/// The members that were compared, and do not differ from a majority.
pub fn outside_minority(members: &BTreeMap<HostName, Revisions>) -> Vec<HostName> {
    let minority = Inconsistency::find(members).map(|found| found.minority).unwrap_or_default();
    members.keys().filter(|host| !minority.contains(host)).cloned().collect()
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// Of cp1, cp2 and so on.
    fn members(rounds: &[(i64, i64)]) -> BTreeMap<HostName, Revisions> {
        let member = |(&(first, second), n)| (HostName::new(format!("cp{n}")), Revisions { first, second });
        rounds.iter().zip(1..).map(member).collect()
    }

    pub fn inconsistency(rounds: &[(i64, i64)]) -> Option<Inconsistency> {
        Inconsistency::find(&members(rounds))
    }

    #[test]
    fn data_is_read_from_the_majority_and_from_any_member_in_a_tie() {
        let sources = |rounds| outside_minority(&members(rounds)).join(",");
        assert_eq!(sources(&[]), "");
        assert_eq!(sources(&[(6, 6), (7, 7), (7, 7)]), "cp2,cp3");
        assert_eq!(sources(&[(6, 6), (7, 7)]), "cp1,cp2");
    }

    #[test]
    fn only_members_that_never_shared_a_revision_differ() {
        let minority = |rounds| inconsistency(rounds).map(|found| found.minority.join(","));
        assert_eq!(minority(&[]), None);
        assert_eq!(minority(&[(7, 7), (7, 7), (7, 7)]), None);
        // A slow follower, and writes between the answers.
        assert_eq!(minority(&[(2, 900), (850, 860), (860, 870)]), None);
        assert_eq!(minority(&[(6, 6), (7, 7), (7, 7)]).unwrap(), "cp1");
        assert_eq!(minority(&[(50, 55), (90, 95), (52, 54)]).unwrap(), "cp2");
        assert_eq!(minority(&[(1, 1), (7, 7), (7, 8), (6, 7), (9, 9)]).unwrap(), "cp1,cp5");
        assert_eq!(minority(&[(6, 6), (7, 7)]).unwrap(), "");
        assert_eq!(minority(&[(5, 5), (6, 6), (7, 7)]).unwrap(), "");
    }
}
