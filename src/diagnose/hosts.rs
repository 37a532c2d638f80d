//! Single hosts that are down or out of reach.

use super::{Condition, Finding, Next};
use crate::cluster::membership::Seat;
use crate::cluster::survey::standing::{Quorum, Role, Standing};
use crate::cluster::survey::{Presence, Survey};

pub fn check(survey: &Survey, standing: &Standing) -> Vec<Finding> {
    let (mut findings, is_held) = (Vec::new(), standing.quorum == Quorum::Held);
    // Without quorum, every member and API server is down for that one reason.
    findings.extend(standing.seats().filter(|_| is_held).filter_map(|seat| member(survey, standing, seat)));
    for (host, sighting) in &survey.hosts {
        let has_seat = standing.seats().any(|seat| seat.is_at(Some(host)));
        match &sighting.site {
            Err(fault) if !sighting.is_control || is_held && !has_seat => findings.push(Finding {
                condition: Condition::HostOutOfReach,
                evidence: fault.message.clone(),
                next: Next::Person(match sighting.is_control && sighting.is_unreachable() {
                    true => {
                        "it is no member: rebuild it for add-control-plane, or take it out of the inventory".to_owned()
                    }
                    false => fault.hint.clone().unwrap_or("look at that host".to_owned()),
                }),
            }),
            Ok(site) if is_held && (site.has_quorum() && has_seat || site.facts.etcd.is_none()) => {
                findings.extend(site.api.clone().and_then(Result::err).map(|fault| Finding {
                    condition: Condition::ApiDown,
                    evidence: fault.message,
                    next: Next::Person(format!("read kube-apiserver's log under /var/log/pods on {host}")),
                }));
            }
            _ => {}
        }
    }
    findings
}

fn member(survey: &Survey, standing: &Standing, seat: &Seat) -> Option<Finding> {
    let down = |evidence: String, next| Some(Finding { condition: Condition::MemberDown, evidence, next });
    let (label, person) = (seat.label(), |words: String| Next::Person(words));
    let (host, sighting) = survey.hosts.get_key_value(seat.host.as_ref()?)?;
    let is_dead = sighting.is_unreachable() && sighting.reached_by.as_ref().is_ok_and(Vec::is_empty);
    let site = match &sighting.site {
        Err(_) if is_dead => {
            let next = Next::Apply("replace-master", vec![format!("old={host}"), "new=HOST".to_owned()]);
            return down(format!("{label} answers neither us nor its peers. Bring it back, or replace it."), next);
        }
        Err(fault) => {
            let next = person(fault.hint.clone().unwrap_or("mend SSH access to it".to_owned()));
            return Some(Finding { condition: Condition::HostOutOfReach, evidence: fault.message.clone(), next });
        }
        Ok(site) => site,
    };
    let log = person(match site.facts.service() {
        Some(_) => format!("read `journalctl -u etcd` on {host}"),
        None => format!("see that kubelet runs on {host}, and read etcd's log under /var/log/pods there"),
    });
    match (standing.roles.get(host), &site.presence) {
        (Some(Role::Member), _) if seat.member.learner => {
            down(format!("{label} is still a learner."), person("promote or remove it".to_owned()))
        }
        (Some(Role::Member), Presence::Serving { has_quorum: true }) => None,
        (_, Presence::Unseen(fault)) => down(format!("{label} cannot be asked: {}", fault.message), log),
        (Some(Role::Member), Presence::Stopped) => down(format!("{label} is stopped, with its data intact."), log),
        (Some(Role::Member), _) => down(format!("{label} runs, but is not in touch with the leader."), log),
        (None, _) if site.facts.is_blank() => {
            let next = Next::Apply("replace-master", vec![format!("old={host}"), format!("new={host}")]);
            down(format!("{label} is still listed, and its host is blank."), next)
        }
        (None | Some(Role::Unreadable(_)), _) => {
            let next = Next::Apply("quarantine-member", vec![format!("host={host}")]);
            down(format!("{label} has no usable data."), next)
        }
        // The rest is told as a split brain.
        _ => None,
    }
}
