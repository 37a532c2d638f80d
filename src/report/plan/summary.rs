//! The words of the summary that opens a plan.

use std::collections::BTreeMap;

use crate::decide::overview::{MemberOverview, Overview};
use crate::decide::plan_summary::{Outage, PlanSummary};
use crate::model::text::{self, count, list};
use crate::model::work::quorum;

/// Enough to tell this cluster from another at a glance.
pub fn identity(cluster: &Overview) -> String {
    let without_version = if cluster.has_api() { "Kubernetes" } else { "API down" };
    let mut parts = vec![cluster.version.as_ref().map_or(without_version.to_owned(), |it| format!("Kubernetes {it}"))];
    if let Some(address) = cluster.server.as_ref().or(cluster.endpoint.as_ref()) {
        parts[0] += &format!(" at {address}");
    }
    if !cluster.nodes.is_empty() {
        parts.push(format!("nodes {}", text::list_some(&cluster.nodes, 6)));
    }
    if !cluster.unreachable.is_empty() {
        parts.push(format!("unreachable: {}", list(&cluster.unreachable)));
    }
    parts.join("; ")
}

pub fn rows(summary: &PlanSummary, cluster: &Overview) -> Vec<(&'static str, String)> {
    let rows = [
        ("etcd data", summary.data.clone()),
        ("etcd members", members(summary, cluster)),
        ("etcd quorum", quorums(summary, cluster)),
        ("API endpoint", endpoint(summary, cluster)),
        ("API", api(summary)),
        ("Pods evicted", Some(evictions(summary))),
        ("Not covered", unknown(summary)),
    ];
    rows.into_iter().filter_map(|(label, text)| Some((label, text?))).collect()
}

fn voters(cluster: &Overview) -> Vec<&MemberOverview> {
    cluster.members.iter().filter(|member| !member.learner).collect()
}

fn members(summary: &PlanSummary, cluster: &Overview) -> Option<String> {
    let label = |member: &MemberOverview| format!("{}{}", member.label(), if member.healthy { "" } else { " (down)" });
    let mut before: Vec<String> = voters(cluster).into_iter().map(label).collect();
    before.sort();
    let after = match summary.members.clone() {
        Some(_) if summary.voters.is_empty() => {
            return (!before.is_empty()).then(|| format!("{} (no change)", list(&before)));
        }
        Some(mut after) => {
            after.sort();
            list(&after)
        }
        None => "decided at run time".to_owned(),
    };
    Some(format!("{} -> {after}", if before.is_empty() { "none answers".to_owned() } else { list(&before) }))
}

fn quorums(summary: &PlanSummary, cluster: &Overview) -> Option<String> {
    if summary.voters.is_empty() {
        return None;
    }
    let needed = |voters: usize| format!("{} of {voters}", quorum(voters));
    let voters = voters(cluster);
    let healthy = voters.iter().filter(|member| member.healthy).count();
    let has_quorum = cluster.leader.is_some() && healthy >= quorum(voters.len());
    let now = if has_quorum { needed(voters.len()) } else { "lost".to_owned() };
    let later = summary.voters.iter().map(|(step, voters)| format!(" -> {} at step {step}", needed(*voters)));
    let rest = if summary.members.is_none() { " -> decided at run time" } else { "" };
    let is_fragile = summary.members.as_ref().is_some_and(|members| members.len() < 3);
    let warning = if is_fragile { "\nafterwards, no member may fail" } else { "" };
    Some(now + &later.collect::<String>() + rest + warning)
}

fn endpoint(summary: &PlanSummary, cluster: &Overview) -> Option<String> {
    match (&cluster.endpoint, &summary.endpoint) {
        (Some(before), Some((step, after))) => Some(format!("{before} -> {after} at step {step}")),
        (None, Some((_, after))) => Some(format!("{after} afterwards")),
        (Some(before), None) => Some(format!("{before} (no change)")),
        (None, None) => None,
    }
}

pub fn steps(numbers: &[usize]) -> String {
    let numbers: Vec<String> = numbers.iter().map(ToString::to_string).collect();
    format!("{} {}", if numbers.len() == 1 { "step" } else { "steps" }, list(&numbers))
}

fn api(summary: &PlanSummary) -> Option<String> {
    let mut lines = Vec::new();
    let mut during = Vec::new();
    let mut of_endpoint = BTreeMap::<&String, Vec<usize>>::new();
    for outage in &summary.outages {
        match outage {
            Outage::Stopped { from, until } => {
                let from = from.map_or("now".to_owned(), |step| format!("from step {step}"));
                let until = until.map(|step| format!(", until step {step}")).unwrap_or_default();
                lines.push(format!("DOWN {from}{until}"));
            }
            Outage::EndpointStopped { host, from, until } => {
                let until = until.map(|step| format!(", until step {step}")).unwrap_or_default();
                lines.push(format!("the endpoint is {host}, so it is DOWN from step {from}{until}"));
            }
            Outage::During(step) => during.push(*step),
            Outage::OfEndpoint(step, host) => of_endpoint.entry(host).or_default().push(*step),
        }
    }
    if !during.is_empty() {
        lines.push(format!("DOWN during {}", steps(&during)));
    }
    let at = if of_endpoint.is_empty() { "" } else { " at its own address" };
    for (host, numbers) in of_endpoint {
        lines.push(format!("the endpoint is {host}, so it is DOWN during {}", steps(&numbers)));
    }
    let is_ever_down =
        summary.outages.iter().any(|outage| matches!(outage, Outage::Stopped { .. } | Outage::During(_)));
    if !is_ever_down && !summary.restarted.is_empty() {
        let hosts = Vec::from_iter(&summary.restarted);
        lines.push(format!("restarts on {}, while another API server serves{at}", list(&hosts)));
    }
    if !is_ever_down && !summary.undisturbed.is_empty() {
        lines.push(format!("stays up on {}", list(&Vec::from_iter(&summary.undisturbed))));
    }
    if lines.is_empty() && summary.unknown.is_empty() && !summary.serving.is_empty() {
        lines.push(format!("stays up, and moves to {}", list(&Vec::from_iter(&summary.serving))));
    }
    (!lines.is_empty()).then(|| lines.join("\n"))
}

fn evictions(summary: &PlanSummary) -> String {
    let from = |(node, pods): &(String, Option<usize>)| {
        pods.filter(|pods| *pods > 0).map(|pods| format!("{} from {node}", count(pods, "pod")))
    };
    let mut parts: Vec<String> = summary.evictions.iter().filter_map(from).collect();
    if summary.evictions.iter().any(|(_, pods)| pods.is_none()) {
        parts.push(if parts.is_empty() { "decided at run time" } else { "more may be at run time" }.to_owned());
    }
    let evicted = if parts.is_empty() { "none".to_owned() } else { list(&parts) };
    if summary.deletions.is_empty() {
        evicted
    } else {
        format!("{evicted}; pods may be deleted in {}", steps(&summary.deletions))
    }
}

fn unknown(summary: &PlanSummary) -> Option<String> {
    let steps = steps(&summary.unknown);
    (!summary.unknown.is_empty()).then(|| format!("runbook cannot predict the effect of {steps}"))
}
