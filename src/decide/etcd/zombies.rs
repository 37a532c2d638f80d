//! How a member's database differs from the cluster's list of members. etcd 3.5 takes that list from its v2 store, and
//! 3.6 from the database, so a difference that does no harm now becomes the truth with the upgrade.

use std::fmt;

use crate::model::etcd::Member;

#[derive(Debug, PartialEq, Eq)]
pub enum Difference<'a> {
    /// It would come back, and count towards quorum.
    Zombie(&'a Member),
    /// It would lose its vote, and with two of them etcd 3.6 does not start.
    StillLearner(&'a Member),
    /// It would be forgotten.
    Missing(&'a Member),
}

impl fmt::Display for Difference<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = |member: &Member| format!("{} ({})", member.id, member.peer_urls.join(","));
        match self {
            Self::Zombie(member) => write!(f, "the zombie member {}", label(member)),
            Self::StillLearner(member) => write!(f, "the voter {} recorded as a learner", label(member)),
            Self::Missing(member) => write!(f, "no record of the member {}", label(member)),
        }
    }
}

pub fn differences<'a>(live: &'a [Member], stored: &'a [Member]) -> Vec<Difference<'a>> {
    let zombies = stored.iter().filter(|record| live.iter().all(|member| member.id != record.id));
    let mut differences: Vec<Difference<'a>> = zombies.map(Difference::Zombie).collect();
    for member in live {
        match stored.iter().find(|record| record.id == member.id) {
            None => differences.push(Difference::Missing(member)),
            Some(record) if record.learner && !member.learner => differences.push(Difference::StillLearner(member)),
            Some(_) => {}
        }
    }
    differences
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::etcd::Id;

    #[test]
    fn each_way_in_which_the_database_differs_is_named() {
        let voter = |id| Member { id: Id(id), peer_urls: vec!["u".to_owned()], ..Member::default() };
        let learner = |id| Member { learner: true, ..voter(id) };
        let live = [voter(1), voter(2), learner(3)];
        for (stored, expected) in [
            (vec![learner(3), voter(2), voter(1)], ""),
            (vec![voter(1), voter(2), learner(3), voter(10)], "the zombie member a (u)"),
            (vec![voter(1), learner(2), learner(3)], "the voter 2 (u) recorded as a learner"),
            (vec![voter(1), learner(3)], "no record of the member 2 (u)"),
        ] {
            assert_eq!(differences(&live, &stored).iter().map(ToString::to_string).collect::<String>(), expected);
        }
    }
}
