//! Hosts whose etcd is not part of the cluster, and members that their peers cannot find.

use super::{Condition, Finding, Next};
use crate::decide::etcd::quorum::{DataRole, QuorumAssessment};
use crate::decide::etcd::split::{Misplaced, Remedy, Split};
use crate::decide::etcd::survey::Survey;
use crate::model::name::HostName;
use crate::model::shell::quote;
use crate::model::text;

pub fn check(survey: &Survey, assessment: &QuorumAssessment) -> Vec<Finding> {
    let Some(split) = Split::find(survey, assessment) else { return Vec::new() };
    let mut lines = split.evidence(survey);
    lines.extend(choices(&split));
    if split.outsiders.iter().any(|(_, role)| matches!(role, DataRole::Superseded(_))) {
        lines.push(
            "If you have gone back to that cluster on purpose, move \
             /var/lib/runbook/restores aside on every node instead."
                .into(),
        );
    }
    if matches!(split.remedy(), Remedy::Restore { fenced, .. } if !fenced.is_empty()) {
        lines
            .push("Make sure that each host in `fenced` is off and stays off, or bring it back and look again.".into());
    }
    let next = next(&split, split.remedy());
    vec![Finding { condition: Condition::SplitBrain, evidence: lines.join("\n"), next }]
}

/// Nothing that we can see says which side is right, so the way to keep each of the others is given too.
fn choices(split: &Split) -> Vec<String> {
    let [kept, others @ ..] = &split.sides[..] else { return Vec::new() };
    if others.is_empty() || kept.remedy == Remedy::RegainQuorum {
        return Vec::new();
    }
    let mut lines = vec![format!(
        "The command keeps the data on {}. What was written only elsewhere leaves the cluster, and is set aside.",
        text::list(&kept.hosts)
    )];
    for side in others {
        if let Next::Apply(runbook, params) = next(split, &side.remedy) {
            let hosts = text::list(&side.hosts);
            lines.push(format!("To keep the data on {hosts} instead: {runbook} -e {}", params.join(" -e ")));
        }
    }
    lines
}

fn next(split: &Split, remedy: &Remedy) -> Next {
    match remedy {
        Remedy::Quarantine { hosts, keep } => {
            Next::Apply("quarantine-member", params([("host", hosts), ("keep", keep.as_slice())]))
        }
        Remedy::Restore { damaged, fenced } => {
            Next::Apply("restore-etcd-quorum", params([("damaged", damaged), ("fenced", fenced)]))
        }
        Remedy::UpdatePeerUrls => {
            let update =
                |it: &Misplaced| format!("etcdctl member update {} --peer-urls={}", it.member, quote(&it.advertised));
            let updates: Vec<String> = split.misplaced.iter().map(update).collect();
            Next::Person(format!(
                "if that address does lead to the host, make it the host's `access_ip` in the inventory; else run: {}",
                updates.join("; ")
            ))
        }
        Remedy::RegainQuorum => Next::Person("give the cluster its quorum back first, then look again".to_owned()),
    }
}

fn params(lists: [(&str, &[HostName]); 2]) -> Vec<String> {
    let given = lists.into_iter().filter(|(_, hosts)| !hosts.is_empty());
    given.map(|(name, hosts)| format!("{name}={}", hosts.join(","))).collect()
}
