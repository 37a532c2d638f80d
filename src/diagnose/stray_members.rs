//! etcd members that no host of the inventory accounts for. Each voter among them counts against the quorum.

use super::{Condition, Finding, Next};
use crate::cluster::membership::Seat;
use crate::cluster::survey::Survey;
use crate::cluster::survey::standing::{Quorum, Standing};

pub fn check(_: &Survey, standing: &Standing) -> Vec<Finding> {
    let finding = |seat: &Seat| {
        let harm = if seat.member.learner {
            "keeps any other member from being added"
        } else {
            "counts against the quorum if it is gone"
        };
        let history = if seat.member.name.is_empty() { "has never started, and " } else { "" };
        Finding {
            condition: Condition::StrayMember,
            evidence: format!("No inventory host accounts for {}. It {history}{harm}.", seat.label()),
            next: Next::Person(format!(
                "add its host to the inventory, or remove it: etcdctl member remove {}",
                seat.member.id
            )),
        }
    };
    standing.seats().filter(|seat| seat.host.is_none() && standing.quorum == Quorum::Held).map(finding).collect()
}
