//! Machines that the cluster or Rancher takes for others.

use super::{CheckResult, Remedy};
use crate::decide::node::identity::MatchesHost;
use crate::decide::rke2::Rke2;
use crate::decide::rke2::machine::Machine;
use crate::layout::rke2::{NODE_PASSWORD, UNINSTALLERS};
use crate::model::name::HostName;

/// Another machine that is the same in this respect. Two inventory names for one machine are not two.
fn twin<'a>(rke2: &'a Rke2, machine: &Machine, same: impl Fn(&Machine) -> bool) -> Option<&'a HostName> {
    rke2.machines.iter().find(|(_, other)| other.addresses != machine.addresses && same(other)).map(|(host, _)| host)
}

/// Who else has its name. Of two machines, the one that has joined is in the right.
fn namesake(rke2: &Rke2, machine: &Machine) -> Option<String> {
    let node = rke2.namesake(machine).filter(|node| !node.addresses().is_empty() && !Rke2::owns(machine, node));
    let twin = twin(rke2, machine, |other| other.node_name == machine.node_name).map(HostName::to_string);
    twin.or(node.map(|node| format!("the Node at {}", node.addresses().join(", "))))
        .filter(|_| !rke2.has_joined(machine))
}

fn clone_of<'a>(rke2: &'a Rke2, machine: &Machine) -> Option<&'a HostName> {
    twin(rke2, machine, |other| other.cattle_id.is_some() && other.cattle_id == machine.cattle_id)
        .filter(|_| !rke2.has_joined(machine))
}

/// Whether starting it could harm another machine's Node.
pub fn is_mistakable(rke2: &Rke2, machine: &Machine) -> bool {
    namesake(rke2, machine).is_some() || clone_of(rke2, machine).is_some()
}

pub fn duplicate_name(rke2: &Rke2) -> Vec<CheckResult> {
    let result = |(host, machine): (&HostName, &Machine)| {
        let name = &machine.node_name;
        let other = namesake(rke2, machine)?;
        let advice = format!(
            "if the other machine is gone for good, run `kubectl delete node {name}`; otherwise give {host} another \
             hostname, run {UNINSTALLERS} on it, and register it again"
        );
        Some(CheckResult::for_a_person(
            Some(host),
            format!("{host} would join as {name}, which is also the name of {other}."),
            advice,
        ))
    };
    rke2.machines
        .iter()
        .filter_map(result)
        .chain(rke2.nodes.as_ref().err().map(|fault| CheckResult::blind(None, fault)))
        .collect()
}

pub fn duplicate_id(rke2: &Rke2) -> Vec<CheckResult> {
    let result = |(host, machine): (&HostName, &Machine)| {
        let evidence = format!(
            "{host} has the same cattle-id as {}, so Rancher treats them as one machine.",
            clone_of(rke2, machine)?
        );
        Some(CheckResult::for_a_person(
            Some(host),
            evidence,
            format!("if {host} is the clone, run {UNINSTALLERS} on it, and register it again"),
        ))
    };
    rke2.machines.iter().filter_map(result).collect()
}

/// A password that keeps out a namesake is doing its job.
pub fn node_password(rke2: &Rke2) -> Vec<CheckResult> {
    let result = |(host, machine): (&HostName, &Machine)| match rke2.passwords.get(host)? {
        Err(fault) => Some(CheckResult::blind(Some(host), fault)),
        Ok(is_taken) if *is_taken || is_mistakable(rke2, machine) => None,
        Ok(_) => {
            let node = machine.node_name.clone();
            let evidence =
                format!("The Secret kube-system/{node}.node-password.rke2 does not match {NODE_PASSWORD} on {host}.");
            Some(CheckResult(Some(host.clone()), Ok((evidence, Remedy::ForgetPassword { node }))))
        }
    };
    rke2.machines.iter().filter_map(result).collect()
}
