//! `pod.would_fit`

use k8s_openapi::api::core::v1::Taint;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Named;
use crate::actions::{Query, Scope};
use crate::cluster::collect::scheduling;
use crate::decide::node::identity::MatchesHost;
use crate::decide::scheduling::{Fit, node_of, taints};
use crate::model::fault::{Fault, Result};
use crate::model::shell::quote;
use crate::model::text;
use crate::operations::context::Reader;
use crate::operations::output::Output;

/// Requires that a pod fits no node now, and would fit this one without exactly these taints. Control-plane and
/// controller taints are refused.
#[derive(Deserialize, JsonSchema)]
pub struct WouldFit {
    #[serde(flatten)]
    named: Named,
    /// An inventory host, or a Node's name.
    node: Option<String>,
    /// `key=value:Effect`, comma-separated if several.
    without: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// The Node's name.
    node: Option<String>,
    /// The taints to remove, as that Node has them.
    taints: Vec<String>,
}

fn proposal(fit: &Fit) -> String {
    match fit.smallest_change() {
        Some(best) => {
            let [node, taint] = [format!("node={}", best.node), format!("taint={}", best.taint_list())];
            format!("the smallest change that lets it fit is -e {} -e {}", quote(&node), quote(&taint))
        }
        None => {
            "removing taints cannot help; fix what blocks the pod on one of the nodes, or change the pod".to_owned()
        }
    }
}

/// The node's own taint that `word` names. As with kubectl, the value may be left out, and a dash may follow.
fn named(word: &str, node: &str, held: &[Taint]) -> Result<Taint> {
    let word = word.trim().trim_end_matches('-');
    let is_meant = |wanted: &Taint, taint: &Taint| {
        (&wanted.key, &wanted.effect) == (&taint.key, &taint.effect)
            && (wanted.value.is_none() || wanted.value == taint.value)
    };
    let found = taints::parse(word).ok().and_then(|wanted| held.iter().find(|taint| is_meant(&wanted, taint)));
    let taint = found.ok_or_else(|| Fault {
        message: format!("{node} has no taint `{word}`"),
        ..Fault::unknown("taint", word, held.iter().map(taints::spelled))
    })?;
    match taints::protection(taint) {
        Some(why) => {
            Err(Fault::new(format!("{word} is never removed: {why}"))
                .hint("give the pod a toleration, or fix the node"))
        }
        None => Ok(taint.clone()),
    }
}

fn judge(fit: &Fit, node: &str, chosen: &[Taint]) -> Result<()> {
    let refuse = |why: String| Err(Fault::new(why).hint(proposal(fit)));
    let Some(verdict) = fit.verdicts.iter().find(|verdict| verdict.node == node) else {
        return refuse(format!("the node {node} no longer exists"));
    };
    let kept = verdict.taints.iter().filter(|taint| !chosen.contains(taint));
    let left: Vec<String> = kept.map(|taint| format!("taint {}", taints::spelled(taint))).collect();
    let left = [left, verdict.others.clone(), fit.holds.clone()].concat();
    match chosen.iter().find(|taint| !verdict.taints.contains(taint)) {
        Some(idle) => refuse(format!("{} does not block the pod", taints::spelled(idle))),
        None if left.is_empty() => Ok(()),
        None => refuse(format!("the pod still would not fit {node}: {}", left.join("; "))),
    }
}

impl Query for WouldFit {
    const NAME: &str = "pod.would_fit";
    const SCOPE: Scope = Scope::Cluster;
    const IS_INTERNAL: bool = true;
    type Outputs = Outputs;

    async fn read(&self, cx: &Reader<'_>) -> Result<Output<Outputs>> {
        let (pod, scheduling) = futures::try_join!(self.named.get(cx.cluster), scheduling::read(cx.cluster))?;
        if node_of(&pod).is_some() {
            let runs = super::verdict(&pod)?;
            return Ok(Output::new(runs).with(Outputs { node: node_of(&pod).map(str::to_owned), taints: Vec::new() }));
        }
        let fit = scheduling.fit(&pod);
        // With a constraint that is not modelled, a node that looks open may not be, and the operator may know better.
        if let open @ [_, ..] = &fit.open_nodes()[..]
            && (fit.unmodelled.is_empty() || self.without.is_none())
        {
            return Err(Fault::new(format!("nothing that runbook checks keeps the pod off {}", text::list(open)))
                .hint("check that the scheduler is running, and read the pod's events with `kubectl describe pod`"));
        }
        let (Some(node), Some(without)) = (&self.node, &self.without) else {
            return Err(Fault::new("a taint is removed only if you name it and its node").hint(proposal(&fit)));
        };
        let node = cx.cluster.existing_node(node.trim()).await?;
        let chosen: Result<Vec<_>> =
            without.split(',').map(|word| named(word, node.name(), &taints::of(&node))).collect();
        let chosen = chosen?;
        judge(&fit, node.name(), &chosen)?;
        let spelled: indexmap::IndexSet<String> = chosen.iter().map(taints::spelled).collect();
        let doubt = if fit.unmodelled.is_empty() { "" } else { ", as far as runbook can check" };
        let summary = format!("without {}, the pod fits {}{doubt}", text::list(&Vec::from_iter(&spelled)), node.name());
        Ok(Output::new(summary)
            .with(Outputs { node: Some(node.name().to_owned()), taints: spelled.into_iter().collect() }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decide::scheduling::tests::incident;

    #[test]
    fn only_a_taint_that_is_named_unprotected_and_enough_may_go() {
        let scheduling = incident();
        let attempt = |at: usize, word: &str| {
            let node = &scheduling.nodes[at];
            let chosen = named(word, node.name(), &taints::of(node));
            chosen
                .and_then(|taint| judge(&scheduling.fit(&scheduling.pods[0]), node.name(), &[taint]))
                .map_err(|fault| fault.message)
        };
        for word in ["web=no:NoExecute", " web:NoExecute-"] {
            assert_eq!(attempt(2, word), Ok(()));
        }
        for (at, word, cause) in [
            (2, "web=yes:NoExecute", "w2 has no taint"),
            (2, "web", "w2 has no taint"),
            (2, "slow:PreferNoSchedule", "does not block the pod"),
            (0, "node-role.kubernetes.io/control-plane:NoSchedule", "never removed"),
        ] {
            assert!(attempt(at, word).unwrap_err().contains(cause), "{word}");
        }
        assert!(
            judge(&scheduling.fit(&scheduling.pods[0]), "w1", &[]).unwrap_err().message.contains("host port 80/TCP")
        );
    }
}
