//! What becomes of the nodes that a run cannot log in to, when the endpoint moves.

use k8s_openapi::api::core::v1::{Node, Pod};

use crate::decide::node::identity::MatchesHost;
use crate::formats::address::Address;
use crate::formats::{nodes, pods};
use crate::layout::kubespray::local_proxy::is_proxy_pod;
use crate::layout::paths::{KUBELET_KUBECONFIG, KUBELET_UNIT};
use crate::model::fault::{Fault, Result};
use crate::model::shell::quote;
use crate::model::text;

pub struct EndpointMove<'a> {
    pub to: &'a Address,
    /// Whether an API server that leaves still answers, so that these nodes may be using it.
    pub has_live_leaver: bool,
    /// Whether one stays that the workers' proxies already list.
    pub has_survivor: bool,
    pub is_kubespray: bool,
}

impl EndpointMove<'_> {
    /// Kubespray's workers reach the API servers through a proxy of their own, and not through the endpoint.
    fn spares(&self, node: &Node, own_pods: &[Pod]) -> bool {
        self.is_kubespray
            && self.has_survivor
            && !nodes::is_control_plane(node)
            && pods::static_names(own_pods, node.name()).into_iter().any(is_proxy_pod)
    }

    /// Refuses to cut off a node. Those that are cut off already are left to a person. Each comes with its mirror
    /// pods.
    pub fn follow_ups(&self, unreached: &[(&Node, Vec<Pod>)]) -> Result<Vec<String>> {
        let mut proxied = Vec::new();
        let mut direct = Vec::new();
        for (node, own_pods) in unreached {
            let names = if self.spares(node, own_pods) { &mut proxied } else { &mut direct };
            names.push(MatchesHost::name(*node));
        }
        let mut follow_ups = Vec::new();
        if !proxied.is_empty() {
            follow_ups.push(format!(
                "Run Kubespray's cluster.yml to update the API servers in the proxy on {}",
                text::list(&proxied)
            ));
        }
        if direct.is_empty() {
            return Ok(follow_ups);
        }
        let direct = text::list(&direct);
        if self.has_live_leaver {
            return Err(Fault::new(format!("these nodes cannot be repointed, and would lose the API: {direct}"))
                .hint("add them to the inventory, and make them reachable by SSH"));
        }
        follow_ups.push(format!(
            "Point kubelet at the new endpoint on {direct}. Run on each:\n  \
             sudo sed -i {} {KUBELET_KUBECONFIG} && sudo systemctl restart {KUBELET_UNIT}",
            quote(&format!("s|server: .*|server: {}|", self.to.url()))
        ));
        Ok(follow_ups)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decide::scheduling::tests::object;

    #[test]
    fn a_worker_behind_its_own_proxy_does_not_need_the_endpoint() {
        const CONTROL_PLANE: &str = "{node-role.kubernetes.io/control-plane: ''}";
        const MIRROR: &str = "{kubernetes.io/config.mirror: a}";
        const SPARED: &str = "Run Kubespray's cluster.yml";
        const REFUSED: &str = "these nodes cannot be repointed";
        let to = Address::parse("10.0.0.2").unwrap();
        let usual = || EndpointMove { to: &to, has_live_leaver: true, has_survivor: true, is_kubespray: true };
        let after_a_death = || EndpointMove { has_live_leaver: false, ..usual() };
        // The Node's labels, and its pod's name and annotations.
        let cases = [
            (usual(), "{}", "nginx-proxy-n", MIRROR, SPARED),
            (usual(), "{}", "haproxy-n", MIRROR, SPARED),
            (usual(), "{}", "nginx-proxy-n", "{}", REFUSED),
            (usual(), "{}", "other-n", MIRROR, REFUSED),
            (usual(), CONTROL_PLANE, "nginx-proxy-n", MIRROR, REFUSED),
            (EndpointMove { has_survivor: false, ..usual() }, "{}", "nginx-proxy-n", MIRROR, REFUSED),
            (EndpointMove { is_kubespray: false, ..usual() }, "{}", "haproxy-n", MIRROR, REFUSED),
            (after_a_death(), "{}", "nginx-proxy-n", MIRROR, SPARED),
            (after_a_death(), "{}", "other-n", MIRROR, "Point kubelet at the new endpoint on n"),
        ];
        for (at, (change, labels, pod, annotations, expected)) in cases.into_iter().enumerate() {
            let node: Node = object(&format!("{{metadata: {{name: 'n', labels: {labels}}}}}"));
            let pod: Pod = object(&format!("{{metadata: {{name: {pod}, annotations: {annotations}}}}}"));
            let said = change.follow_ups(&[(&node, vec![pod])]).map_or_else(|it| it.message, |it| it.join("\n"));
            assert!(said.starts_with(expected), "case {at}: {said}");
        }
    }
}
