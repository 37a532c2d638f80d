//! A host that no longer has the address with which it was set up.

use super::Subject;
use crate::decide::health::host::ComponentState;
use crate::diagnose::{Condition, Finding, Next, remove_and_add_again};
use crate::layout::facts::host::HostFacts;
use crate::layout::kubeadm::API_SERVER;
use crate::model::text;

pub fn check(host: &Subject<'_>) -> Vec<Finding> {
    let facts = &host.health.facts;
    let name = host.name;
    // Behind NAT, an advertised address is on no interface, and the server works all the same.
    let is_down = host.health.component(API_SERVER) != ComponentState::Running || host.state.api != Some(Ok(()));
    let is_listed = |address: &String| host.cluster.survey.hosts.get(name).is_some_and(|it| it.identity.owns(address));
    let advertised = facts.api.as_ref().map(|api| api.address.host.clone()).filter(|it| is_down && !is_listed(it));
    let node_address = facts.kubelet_flags.get("node-ip").and_then(|list| list.split(',').next());
    let uses = [
        ("its etcd member", facts.etcd.as_ref().and_then(|etcd| etcd.peer_listener()).map(|it| it.host)),
        ("its API server", advertised),
        ("kubelet's --node-ip", node_address.map(str::to_owned)),
    ];
    let lost =
        uses.into_iter().filter_map(|(user, address)| Some((user, address.filter(|it| facts.lacks_address(it))?)));
    let (users, addresses): (Vec<&str>, Vec<String>) = lost.unzip();
    let Some(address) = addresses.first() else { return Vec::new() };
    let evidence =
        format!("The address {address} is no longer on the host. It is used by {}.", text::join(&users, " and "));
    let is_managed_elsewhere =
        facts.external_member().is_some() || facts.is_control_plane() && facts.layout.is_kubespray();
    let has_moved = |facts: &HostFacts| {
        facts.etcd.as_ref().and_then(|it| it.peer_listener()).is_some_and(|it| facts.lacks_address(&it.host))
    };
    let moved_members = host.cluster.survey.states().filter(|(_, state)| has_moved(&state.facts)).count();
    if !is_managed_elsewhere && (facts.etcd.is_none() || host.has_quorum() || moved_members <= 1) {
        let evidence = format!("{evidence} Either give the host that address back, or keep its new one.");
        return vec![Finding::new(
            Condition::AddressChanged,
            evidence,
            Next::Apply("change-address", vec![format!("node={name}")]),
        )];
    }
    let mut advice = format!("give the host {address} back.");
    let alternative = remove_and_add_again(name, "add-control-plane");
    advice.extend(
        (is_managed_elsewhere && (host.has_quorum() || facts.etcd.is_none()))
            .then(|| format!(" To keep its new address instead, {alternative}")),
    );
    vec![Finding::advise(Condition::AddressChanged, evidence, advice)]
}
