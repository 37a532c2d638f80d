//! Why the scheduler refuses each node to a pod, computed from the objects. Its events no longer name the cause.

pub mod neighbours;
pub mod ports;
pub mod resources;
pub mod selectors;
pub mod taints;
#[cfg(test)]
pub mod tests;
pub mod volumes;

use std::collections::HashMap;

use indexmap::IndexMap;
use k8s_openapi::api::core::v1::{Namespace, Node, Pod, PodAffinityTerm, PodSpec, Taint};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::storage::Storage;
use crate::formats::nodes;
use crate::formats::objects::name;
use crate::model::text;

/// All that scheduling rests on.
#[derive(Default)]
pub struct SchedulingState {
    pub nodes: Vec<Node>,
    /// Those that wait for a node or a sandbox, or that keep failing.
    pub pods: Vec<Pod>,
    /// Every pod on a node, without those that have finished, which hold nothing.
    pub residents: Vec<Resident>,
    pub namespaces: Vec<Namespace>,
    pub storage: Storage,
}

/// What the scheduler needs to know of a pod on a node. A large cluster's whole pods would fill the memory.
pub struct Resident {
    /// Only the name, the namespace and the labels.
    metadata: ObjectMeta,
    node: String,
    requests: resources::Amounts,
    ports: Vec<ports::Port>,
    aversions: Vec<PodAffinityTerm>,
}

impl Resident {
    pub fn of(pod: &Pod) -> Option<Self> {
        let ObjectMeta { name, namespace, labels, .. } = &pod.metadata;
        Some(Self {
            node: node_of(pod)?.to_owned(),
            metadata: ObjectMeta {
                name: name.clone(),
                namespace: namespace.clone(),
                labels: labels.clone(),
                ..ObjectMeta::default()
            },
            requests: resources::requests(spec(pod)),
            ports: ports::of(spec(pod)).collect(),
            aversions: neighbours::aversions(pod).to_vec(),
        })
    }
}

/// What stands between a pod and one node.
pub struct Verdict {
    pub node: String,
    is_control_plane: bool,
    /// Those that the pod does not tolerate.
    pub taints: Vec<Taint>,
    pub others: Vec<String>,
}

pub struct Fit {
    pub verdicts: Vec<Verdict>,
    /// What keeps it from every node.
    pub holds: Vec<String>,
    /// Constraints of the pod that the verdicts know nothing of.
    pub unmodelled: Vec<String>,
}

pub fn spec(pod: &Pod) -> &PodSpec {
    static NONE: std::sync::LazyLock<PodSpec> = std::sync::LazyLock::new(PodSpec::default);
    pod.spec.as_ref().unwrap_or(&NONE)
}

pub fn node_of(pod: &Pod) -> Option<&str> {
    spec(pod).node_name.as_deref().filter(|name| !name.is_empty())
}

/// Whether a scheduler has looked at it and found no node. A pod that was made a moment ago is not.
pub fn is_refused(pod: &Pod) -> bool {
    let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    node_of(pod).is_none()
        && pod.metadata.deletion_timestamp.is_none()
        && conditions.any(|it| it.type_ == "PodScheduled" && it.reason.as_deref() == Some("Unschedulable"))
}

impl SchedulingState {
    pub fn fit(&self, pod: &Pod) -> Fit {
        let mut residents = HashMap::<&str, Vec<&Resident>>::new();
        let is_same = |other: &ObjectMeta| other.name == pod.metadata.name && other.namespace == pod.metadata.namespace;
        for other in self.residents.iter().filter(|other| !is_same(&other.metadata)) {
            residents.entry(&other.node).or_default().push(other);
        }
        let neighbours = neighbours::Rules::of(self, pod, &residents);
        let volumes = volumes::Needs::of(&self.storage, pod);
        let verdict = |node: &Node| {
            let residents = residents.get(name(&node.metadata)).map_or(&[][..], Vec::as_slice);
            let others = [
                taints::cordon(spec(pod), node),
                selectors::refusals(spec(pod), node),
                ports::refusals(spec(pod), residents),
                resources::refusals(spec(pod), node, residents),
                neighbours.refusals(node),
                volumes.refusals(node),
            ];
            Verdict {
                node: name(&node.metadata).to_owned(),
                is_control_plane: nodes::is_control_plane(node),
                taints: taints::untolerated(spec(pod), node),
                others: others.concat(),
            }
        };
        let verdicts = self.nodes.iter().map(verdict).collect();
        let gates =
            spec(pod).scheduling_gates.iter().flatten().map(|gate| format!("it has the scheduling gate {}", gate.name));
        let is_nominated = |other: &Pod| {
            !is_same(&other.metadata) && other.status.as_ref().is_some_and(|it| it.nominated_node_name.is_some())
        };
        let held = self.pods.iter().any(is_nominated).then(|| "capacity reserved for nominated pods".to_owned());
        Fit {
            verdicts,
            holds: gates.chain(volumes.holds).collect(),
            unmodelled: [unmodelled(spec(pod)), volumes.unmodelled, Vec::from_iter(held)].concat(),
        }
    }
}

fn unmodelled(pod: &PodSpec) -> Vec<String> {
    let mut spreads = pod.topology_spread_constraints.iter().flatten();
    let mut operators = pod.tolerations.iter().flatten().filter_map(|toleration| toleration.operator.as_deref());
    let scheduler = pod.scheduler_name.as_deref().filter(|name| !matches!(*name, "" | "default-scheduler"));
    let mut disks = pod.volumes.iter().flatten();
    [
        (pod.priority > Some(0) && pod.preemption_policy.as_deref() != Some("Never"))
            .then(|| "preemption of other pods".to_owned()),
        disks
            .any(|it| {
                it.rbd.is_some()
                    || it.iscsi.is_some()
                    || it.gce_persistent_disk.is_some()
                    || it.aws_elastic_block_store.is_some()
            })
            .then(|| "conflicts between inline volumes".to_owned()),
        scheduler.map(|name| format!("the rules of the scheduler {name}")),
        spreads
            .any(|spread| spread.when_unsatisfiable == "DoNotSchedule")
            .then(|| "its topology spread constraints".to_owned()),
        pod.resource_claims.iter().flatten().next().map(|_| "its resource claims".to_owned()),
        operators
            .any(|operator| matches!(operator, "Gt" | "Lt"))
            .then(|| "tolerations that compare numbers".to_owned()),
    ]
    .into_iter()
    .flatten()
    .collect()
}

impl Verdict {
    pub fn reasons(&self) -> Vec<String> {
        self.taints.iter().map(|taint| format!("taint {}", taints::spelled(taint))).chain(self.others.clone()).collect()
    }

    pub fn fits(&self) -> bool {
        self.taints.is_empty() && self.others.is_empty()
    }

    /// Its taints as the parameter `taint` takes them.
    pub fn taint_list(&self) -> String {
        self.taints.iter().map(taints::spelled).collect::<Vec<_>>().join(",")
    }
}

impl Fit {
    /// The nodes on which nothing that is modelled stands in its way.
    pub fn open_nodes(&self) -> Vec<&str> {
        self.verdicts
            .iter()
            .filter(|verdict| self.holds.is_empty() && verdict.fits())
            .map(|it| it.node.as_str())
            .collect()
    }

    /// The node from which the least must be taken: a worker, the fewest taints, and those that evict nothing if put
    /// back.
    pub fn smallest_change(&self) -> Option<&Verdict> {
        let is_fixable = |verdict: &&Verdict| {
            verdict.others.is_empty() && verdict.taints.iter().all(|taint| taints::protection(taint).is_none())
        };
        let cost = |verdict: &&Verdict| {
            let evicting = verdict.taints.iter().filter(|taint| taint.effect == "NoExecute").count();
            (verdict.is_control_plane, verdict.taints.len(), evicting, verdict.node.clone())
        };
        let is_needed = self.holds.is_empty() && self.open_nodes().is_empty();
        self.verdicts.iter().filter(is_fixable).min_by_key(cost).filter(|_| is_needed)
    }

    /// Nodes with the same reasons share a row.
    pub fn table(&self, most_rows: usize) -> String {
        let mut alike = IndexMap::<Vec<String>, Vec<&str>>::new();
        self.verdicts.iter().for_each(|verdict| alike.entry(verdict.reasons()).or_default().push(&verdict.node));
        let mut rows = vec![vec!["NODE".to_owned(), "BLOCKED BY".to_owned()]];
        for (reasons, nodes) in alike.iter().take(most_rows) {
            let mut reasons = reasons.iter().cloned();
            rows.push(vec![text::list_some(nodes, 3), reasons.next().unwrap_or("nothing".to_owned())]);
            rows.extend(reasons.map(|reason| vec![String::new(), reason]));
        }
        let rest: usize = alike.values().skip(most_rows).map(Vec::len).sum();
        let mut out = text::table(&rows);
        if rest > 0 {
            out += &format!("and {}\n", text::count(rest, "more node"));
        }
        out.extend(self.holds.iter().map(|hold| format!("On any node: {hold}.\n")));
        if !self.unmodelled.is_empty() {
            out += &format!("Not checked: {}.\n", self.unmodelled.join("; "));
        }
        out.trim_end().to_owned()
    }
}
