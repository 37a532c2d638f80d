//! Hosts whose etcd is not part of the cluster.

use super::{Condition, Finding, Next};
use crate::cluster::survey::Survey;
use crate::cluster::survey::standing::{Quorum, Role, Standing};

pub fn check(survey: &Survey, standing: &Standing) -> Vec<Finding> {
    // Without a manifest its data is inert. An empty store beside no data at all is a loss, not a split.
    let is_outsider = |(host, role): &(&String, &Role)| {
        survey.site(host).is_some_and(|site| site.facts.etcd.is_some())
            && match role {
                Role::Superseded(_) | Role::Removed | Role::Rival => true,
                Role::Empty => standing.membership.is_some(),
                Role::Member | Role::Distrusted | Role::Unreadable(_) => false,
            }
    };
    let outsiders: Vec<_> = standing.roles.iter().filter(is_outsider).collect();
    if outsiders.is_empty() {
        return Vec::new();
    }
    let line = |(host, role): &(&String, &Role)| {
        let serves = survey.site(host).is_some_and(|site| site.has_quorum());
        format!("The etcd on {host} {}{}.", role.describe(), if serves { ", and takes writes" } else { "" })
    };
    let hosts = outsiders.iter().map(|(host, _)| host.as_str()).collect::<Vec<_>>().join(",");
    let next = if outsiders.iter().any(|(_, role)| **role == Role::Rival) {
        let ours = standing.intact().first().map_or("HOST", |(host, _)| host);
        Next::Person(format!(
            "decide which side has the true data, and put the other out with quarantine-member; \
             for {ours}'s side that takes -e host={hosts} -e keep={ours}"
        ))
    } else if standing.quorum == Quorum::Held {
        Next::Apply("quarantine-member", vec![format!("host={hosts}")])
    } else {
        Next::Person("give the cluster its quorum back first, then look again".to_owned())
    };
    let mut lines: Vec<String> = outsiders.iter().map(line).collect();
    if outsiders.iter().any(|(_, role)| matches!(role, Role::Superseded(_))) {
        lines.push("If you have gone back to that cluster on purpose, move /var/lib/runbook/restores aside on every node instead.".into());
    }
    vec![Finding { condition: Condition::SplitBrain, evidence: lines.join("\n"), next }]
}
