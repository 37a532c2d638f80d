//! `kube.nodes_ready`

use std::collections::HashMap;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Node;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Query, Scope};
use crate::decide::node::identity::MatchesHost;
use crate::formats::leases::{self, NODE_LEASES};
use crate::formats::version::Version;
use crate::formats::{nodes, objects};
use crate::layout::paths::KUBELET_LOG;
use crate::model::fault::Result;
use crate::model::name::HostName;
use crate::model::shell::quote;
use crate::model::text;
use crate::operations::context::{Reader, require};
use crate::operations::output::Output;

/// Waits until nodes are Ready and renew their Leases. A Node stays Ready for a while after its kubelet is cut off.
#[derive(Deserialize, JsonSchema)]
pub struct NodesReady {
    /// The hosts to wait for; all by default. Other NotReady nodes become manual follow-ups.
    hosts: Option<Vec<HostName>>,
    /// The boot ID they must report.
    boot_id: Option<String>,
    /// The kubelet version they must report.
    kubelet: Option<String>,
}

impl NodesReady {
    fn is_current(&self, node: &Node) -> bool {
        let info = nodes::info(node);
        self.boot_id.as_ref().is_none_or(|id| *id == info.boot_id)
            && self
                .kubelet
                .as_ref()
                .is_none_or(|release| Version::find(release) == Version::find(&info.kubelet_version))
    }
}

/// One item for all, as an outage can leave hundreds.
fn follow_up(unwell: &[&str]) -> Option<String> {
    match unwell {
        [] => None,
        [name] => Some(format!(
            "Check the node {name}: it is not Ready, or is not renewing its Lease:\n  kubectl describe node {}",
            quote(name)
        )),
        _ => Some(format!(
            "Check the nodes {}: they are not Ready, or are not renewing their Leases:\n  kubectl get nodes",
            text::list(unwell)
        )),
    }
}

impl Query for NodesReady {
    const NAME: &str = "kube.nodes_ready";
    const SCOPE: Scope = Scope::Cluster;
    type Outputs = ();

    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        let identities = cx.cluster.identities(&self.hosts.iter().flatten().cloned().collect()).await?;
        let first_seen = std::cell::OnceCell::new();
        cx.wait(180, async || {
            let (all, leases, now) = futures::try_join!(
                cx.cluster.shared_nodes(),
                cx.cluster.list::<Lease>(NODE_LEASES),
                cx.cluster.clock()
            )?;
            let leases: HashMap<String, Lease> =
                leases.into_iter().map(|lease| (objects::name(&lease.metadata).to_owned(), lease)).collect();
            let earlier = first_seen.get_or_init(|| leases.clone());
            let renews = |name: &str| {
                let Some(lease) = leases.get(name) else { return false };
                earlier.get(name).is_none_or(|before| before.spec != lease.spec)
                    || leases::renewed_at(lease).is_some_and(|at| now - at < 1.5 * leases::renewal_interval(lease))
            };
            let unwell: Vec<&str> = all
                .iter()
                .filter(|node| nodes::is_ready(node) != Some(true) || !renews(node.name()))
                .map(MatchesHost::name)
                .collect();
            let mut awaited = if self.hosts.is_none() { unwell.clone() } else { Vec::new() };
            for identity in &identities {
                awaited.extend(identity.find(all.iter())?.map_or(Some(identity.host.as_str()), |node| {
                    (unwell.contains(&node.name()) || !self.is_current(node)).then_some(node.name())
                }));
            }
            require(awaited.is_empty(), || format!("not Ready, or not renewing its Lease: {}", text::list(&awaited)))
                .map_err(|fault| fault.hint(format!("read {KUBELET_LOG} there")))?;
            // The operator knows that these are off.
            let fenced = if unwell.is_empty() { Vec::new() } else { cx.cluster.identities(&cx.cluster.fenced).await? };
            let fenced =
                fenced.iter().filter_map(|identity| identity.find(all.iter()).ok().flatten()).map(MatchesHost::name);
            let fenced: Vec<&str> = fenced.filter(|name| unwell.contains(name)).collect();
            // In a batch, the others may be at work too.
            let is_about_one = self.boot_id.is_some() || self.kubelet.is_some();
            let to_check =
                Vec::from_iter(unwell.iter().copied().filter(|name| !is_about_one && !fenced.contains(name)));
            let ready = all.len() - unwell.len();
            let mut summary = format!("{ready} of {} nodes are Ready and renew their Leases", all.len() - fenced.len());
            if !fenced.is_empty() {
                summary += &format!("; fenced and not counted: {}", text::list(&fenced));
            }
            Ok(Output::new(summary).leaving(follow_up(&to_check)))
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    use super::follow_up;

    #[test]
    fn many_nodes_that_are_not_ready_make_one_follow_up() {
        assert_eq!(follow_up(&[]), None);
        assert!(follow_up(&["w1"]).unwrap().ends_with("kubectl describe node w1"));
        assert!(follow_up(&["w1"; 200]).unwrap().contains("w1 and 188 more: they are not Ready"));
    }
}
