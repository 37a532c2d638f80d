//! What must be true of etcd before a member is removed.

use super::membership::{MemberState, Membership};
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::model::work::Voters;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RemovalCheck {
    /// Removing a learner or a member that is down only adds to the margin. Others may be down too, or else two dead
    /// members could block each other.
    Quorum,
    /// This also refuses members of no known host, one of which could be the member that is meant.
    AllHealthy,
}

impl RemovalCheck {
    pub fn of(membership: &Membership, host: &HostName) -> Self {
        let adds_margin = membership.member_on(host).is_some_and(|entry| entry.status.is_err() || entry.member.learner);
        if adds_margin { Self::Quorum } else { Self::AllHealthy }
    }
}

/// The number of voters before and after. The last voter is never removed.
pub fn voters_without(membership: &Membership, leaving: &MemberState) -> Result<Voters> {
    let before = membership.voters();
    let after = before - usize::from(!leaving.member.learner);
    if after == 0 {
        return Err(Fault::new(format!(
            "{} is the only voter",
            leaving.host.as_deref().unwrap_or(&leaving.member.name)
        )));
    }
    Ok(Voters { before, after })
}

#[cfg(test)]
mod tests {
    use super::RemovalCheck::{AllHealthy, Quorum};
    use super::*;
    use crate::decide::etcd::sample::membership;

    #[test]
    fn only_a_member_that_does_not_vote_now_may_go_while_another_is_down() {
        let mut membership = membership(&[false, false, true, true, true, true]);
        membership.members[5].member.learner = true;
        for (host, check) in [("cp1", Quorum), ("cp3", AllHealthy), ("cp6", Quorum), ("no-member", AllHealthy)] {
            assert_eq!(RemovalCheck::of(&membership, &host.into()), check, "{host}");
        }
    }

    #[test]
    fn a_learner_takes_no_vote_with_it_and_the_last_voter_stays() {
        let mut membership = membership(&[true; 2]);
        let after =
            |membership: &Membership, at: usize| voters_without(membership, &membership.members[at]).map(|it| it.after);
        assert_eq!(after(&membership, 0), Ok(1));
        membership.members[1].member.learner = true;
        assert_eq!(after(&membership, 1), Ok(1));
        assert_eq!(after(&membership, 0).unwrap_err().message, "cp1 is the only voter");
    }
}
