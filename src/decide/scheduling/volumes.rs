//! What a pod's claims ask of a node.

use k8s_openapi::api::core::v1::{Node, NodeSelector, Pod};

use super::selectors::unmet;
use crate::decide::storage::{self, Storage, is_bound};
use crate::formats::objects::{name, namespace};

#[derive(Default)]
pub struct Needs<'a> {
    pub holds: Vec<String>,
    pub unmodelled: Vec<String>,
    /// For each claim whose volume is tied to some nodes.
    ties: Vec<(String, &'a NodeSelector)>,
}

impl<'a> Needs<'a> {
    pub fn of(storage: &'a Storage, pod: &Pod) -> Self {
        let mut needs = Self::default();
        for wanted in storage::claims_of(pod) {
            match storage.claim(namespace(&pod.metadata), &wanted) {
                None => needs.holds.push(format!("the PVC {wanted} does not exist")),
                Some(claim) if is_bound(claim) => {
                    let bound = claim.spec.as_ref().and_then(|spec| spec.volume_name.as_deref());
                    let volume = storage.volumes.iter().find(|volume| Some(name(&volume.metadata)) == bound);
                    let tie = volume.and_then(|volume| volume.spec.as_ref()?.node_affinity.as_ref()?.required.as_ref());
                    needs
                        .unmodelled
                        .push(format!("zone labels, attach limits and other users of the volume of {wanted}"));
                    needs.ties.extend(tie.map(|tie| (wanted, tie)));
                }
                Some(claim) if storage.waits_for_a_pod(claim) => {
                    needs.unmodelled.push(format!("where a volume for {wanted} is available or can be provisioned"));
                }
                Some(_) => needs.holds.push(format!("the PVC {wanted} is not bound")),
            }
        }
        needs
    }

    pub fn refusals(&self, node: &Node) -> Vec<String> {
        let refusal = |(claim, tie): &(String, &NodeSelector)| {
            Some(format!("the volume of {claim} requires {}", unmet(tie, node)?))
        };
        self.ties.iter().filter_map(refusal).collect()
    }
}
