//! What the words in `fenced` stand for. Each is a host's name, or a member's ID or address.

use std::collections::BTreeSet;

use crate::decide::etcd::survey::Survey;
use crate::decide::node::identity::MatchesHost;
use crate::formats::address::Address;
use crate::model::etcd::{Id, Member};
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Fenced {
    pub hosts: Vec<HostName>,
    /// The members that have no host in the inventory, and their addresses.
    pub members: BTreeSet<Id>,
    pub addresses: BTreeSet<String>,
}

impl Fenced {
    pub fn resolve(survey: &Survey, words: &[String], is_host: impl Fn(&str) -> bool) -> Result<Self> {
        let mut fenced = Self::default();
        for word in words {
            if is_host(word) {
                fenced.hosts.push(HostName::new(word));
                continue;
            }
            let id = Id::try_from(word.clone()).ok();
            let address = Address::parse(word).map(|address| address.host).unwrap_or_default();
            let member = survey.members().find(|member| Some(member.id) == id || member.addresses().contains(&address));
            let owner = survey.hosts.iter().find(|(_, probe)| {
                probe.identity.owns(&address) || member.is_some_and(|member| probe.identity.is(member))
            });
            match (owner, member) {
                (Some((host, _)), _) => fenced.hosts.push(host.clone()),
                (None, Some(member)) => {
                    fenced.members.insert(member.id);
                    fenced.addresses.extend(member.addresses());
                }
                (None, None) => return Err(unknown(survey, word)),
            }
        }
        Ok(fenced)
    }
}

fn unknown(survey: &Survey, word: &str) -> Fault {
    let label = |member: &Member| format!("{} ({})", member.id, member.addresses().join(", "));
    let members: BTreeSet<String> = survey.members().map(label).collect();
    Fault::new(format!("`{word}` in `fenced` is no host of the inventory, and no etcd member's ID or address"))
        .hint(format!("the members are: {}", Vec::from_iter(members).join(", ")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decide::etcd::quorum::Quorum;
    use crate::decide::etcd::sample::{ALONE, host_state, names, off, survey, with_status};

    #[test]
    fn a_member_without_a_host_hides_a_lost_quorum_until_it_is_fenced() {
        let alone = |n| host_state(n, &[1, 2, 3, 171], ALONE, 5);
        let mut seen = survey([alone(1), alone(2), off()]);
        assert!(matches!(seen.assess(&[]).unwrap().quorum, Quorum::Unknown(_)));
        let resolve = |words: [&str; 2]| Fenced::resolve(&seen, &words.map(str::to_owned), |word| word == "cp3");
        let expected =
            Fenced { hosts: names("cp3"), members: [Id(171)].into(), addresses: ["10.0.0.171".into()].into() };
        for words in [["cp3", "ab"], ["3", "AB"], ["10.0.0.3", "https://10.0.0.171:2380"]] {
            assert_eq!(resolve(words).unwrap(), expected, "{words:?}");
        }
        assert!(resolve(["cp3", "10.0.0.9"]).unwrap_err().hint.unwrap().contains("ab (10.0.0.171)"));
        seen.fenced_members = expected.members;
        assert_eq!(seen.assess(&[]).unwrap().quorum, Quorum::Lost);
    }

    #[test]
    fn a_member_that_has_never_started_needs_no_fence() {
        let alone = |n| with_status(host_state(n, &[1, 2, 3, 9], ALONE, 5), |status| status.members[3].name.clear());
        assert_eq!(survey([alone(1), alone(2), off()]).assess(&[]).unwrap().quorum, Quorum::Lost);
    }
}
