//! A host whose kubelet would register under another name than its Node and its certificate have.

use super::Subject;
use crate::decide::node::identity::MatchesHost;
use crate::decide::node::kubelet_credentials::certified_node;
use crate::diagnose::{Condition, Finding};
use crate::layout::paths::KUBELET_UNIT;
use crate::model::shell::quote;

pub fn check(host: &Subject<'_>) -> Vec<Finding> {
    Vec::from_iter(finding(host))
}

fn finding(host: &Subject<'_>) -> Option<Finding> {
    let name = host.health.facts.kubelet_name()?;
    let certified = certified_node(host.health.kubelet.as_ref()?)?;
    // If the Node has kubelet's name, it is the certificate that is wrong.
    if certified == name || host.node.is_some_and(|node| node.name() != certified) {
        return None;
    }
    let evidence = format!("kubelet's node name is now {name}, but its certificate allows it to be only {certified}.");
    let advice = format!(
        "change the name back, and restart kubelet. If kubelet has no --hostname-override, run there:\n  \
         sudo hostnamectl set-hostname {} && sudo systemctl restart {KUBELET_UNIT}",
        quote(&certified)
    );
    Some(Finding::advise(Condition::HostnameChanged, evidence, advice))
}
