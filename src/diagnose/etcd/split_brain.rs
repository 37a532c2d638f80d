//! Hosts whose etcd is not part of the cluster, and members that their peers cannot find.

use crate::decide::etcd::quorum::{DataRole, QuorumAssessment};
use crate::decide::etcd::split::{Misplaced, Remedy, Split};
use crate::decide::etcd::survey::Survey;
use crate::diagnose::{Condition, Finding, Next};
use crate::model::name::HostName;
use crate::model::shell::quote;
use crate::model::text;

pub fn check(survey: &Survey, assessment: &QuorumAssessment) -> Vec<Finding> {
    let Some(split) = Split::find(survey, assessment) else { return Vec::new() };
    let mut lines = split.evidence(survey);
    lines.extend(choices(&split));
    if split.outsiders.iter().any(|(_, role)| matches!(role, DataRole::Superseded(_))) {
        lines.push(
            "If you have gone back to that cluster on purpose, rename /var/lib/runbook/restores on every node instead."
                .into(),
        );
    }
    if matches!(split.remedy(), Remedy::Restore { fenced, .. } if !fenced.is_empty()) {
        lines.push(
            "Make sure that each host in `fenced` is off and stays off, or bring it back and check again.".into(),
        );
    }
    let next = next(&split, split.remedy());
    vec![Finding::new(Condition::SplitBrain, lines.join("\n"), next)]
}

/// Nothing that we can see says which side is right, so the way to keep each of the others is given too.
fn choices(split: &Split) -> Vec<String> {
    let [kept, others @ ..] = &split.sides[..] else { return Vec::new() };
    if others.is_empty() || kept.remedy == Remedy::RegainQuorum {
        return Vec::new();
    }
    let mut lines = vec![format!(
        "The command keeps the data on {}. Anything written only on the other hosts is dropped from the cluster, and \
         their data is kept as a backup.",
        text::list(&kept.hosts)
    )];
    for side in others {
        if let Next::Apply(runbook, params) = next(split, &side.remedy) {
            let hosts = text::list(&side.hosts);
            lines.push(format!(
                "To keep the data on {hosts} instead: runbook apply {runbook} -i INVENTORY -e {}",
                params.join(" -e ")
            ));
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
                "if that address does reach the host, set it as the host's `access_ip` in the inventory; otherwise \
                 run: {}",
                updates.join("; ")
            ))
        }
        Remedy::RegainQuorum => Next::Person("restore etcd's quorum first, then check again".to_owned()),
    }
}

fn params(lists: [(&str, &[HostName]); 2]) -> Vec<String> {
    let given = lists.into_iter().filter(|(_, hosts)| !hosts.is_empty());
    given.map(|(name, hosts)| format!("{name}={}", hosts.join(","))).collect()
}
