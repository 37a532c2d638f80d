//! Whether a node that does not answer may be treated as dead.

use k8s_openapi::api::core::v1::{Node, Pod};

use crate::formats::objects::qualified_name;
use crate::model::fault::{Declaration, FENCED, Fault};
use crate::model::name::HostName;
use crate::model::text;

/// What was seen of a host that is unreachable from here.
#[derive(Debug, Default)]
pub struct LivenessEvidence {
    /// Peers, with the address and port at which each still reaches it.
    pub reached_by: Vec<(HostName, String)>,
    pub lease_renews: bool,
    /// What would be run twice, or mounted twice, if it were still alive.
    pub stateful: Vec<String>,
}

pub fn stateful_workloads(node: &Node, pods: &[Pod]) -> Vec<String> {
    let in_stateful_set =
        |pod: &&Pod| pod.metadata.owner_references.iter().flatten().any(|owner| owner.kind == "StatefulSet");
    let has_claim = |pod: &&Pod| {
        pod.spec
            .iter()
            .flat_map(|spec| spec.volumes.iter().flatten())
            .any(|volume| volume.persistent_volume_claim.is_some())
    };
    let pods = pods
        .iter()
        .filter(|pod| in_stateful_set(pod) || has_claim(pod))
        .map(|pod| format!("pod {}", qualified_name(&pod.metadata)));
    let attached = node.status.iter().flat_map(|status| status.volumes_attached.iter().flatten());
    pods.chain(attached.map(|volume| format!("volume {}", volume.name))).collect()
}

fn alive(host: &HostName, evidence: &str) -> Fault {
    Fault::new(format!("{host} is unreachable from here but not dead: {evidence}"))
        .hint("fix SSH access to it, or power it off")
}

pub fn still_reached(host: &HostName, (peer, at): &(HostName, String)) -> Fault {
    alive(host, &format!("{peer} still reaches {at}"))
}

pub fn declaration(host: &HostName, question: String) -> Declaration {
    Declaration { param: FENCED.to_owned(), host: host.to_string(), question }
}

/// Signs of life outweigh any declaration.
pub fn objections(host: &HostName, seen: &LivenessEvidence, fenced: bool) -> Vec<Fault> {
    let mut faults = Vec::from_iter(seen.reached_by.first().map(|peer| still_reached(host, peer)));
    if seen.lease_renews {
        faults.push(alive(host, "its kubelet still renews its Lease"));
    }
    if faults.is_empty() && !seen.stateful.is_empty() && !fenced {
        let held = text::list(&seen.stateful);
        let question = format!("{host} had {held}. If {host} is off and will stay off, type its name");
        faults.push(
            Fault::new(format!("{host} had {held}, which must not run in two places"))
                .hint(format!("make sure that {host} is off and stays off, then add -e fenced={host}"))
                .waived_by(declaration(host, question)),
        );
    }
    faults
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fencing_is_needed_only_for_state_and_never_outweighs_a_sign_of_life() {
        let stateful = || LivenessEvidence { stateful: vec!["pod a/db-0".into()], ..LivenessEvidence::default() };
        assert!(objections(&"cp1".into(), &LivenessEvidence::default(), false).is_empty());
        assert!(objections(&"cp1".into(), &stateful(), false)[0].waived_by.is_some());
        assert!(objections(&"cp1".into(), &stateful(), true).is_empty());
        let renewing = objections(&"cp1".into(), &LivenessEvidence { lease_renews: true, ..stateful() }, true);
        assert!(renewing[0].message.contains("Lease") && renewing[0].waived_by.is_none());
    }
}
