//! Settings that name an API server or an etcd member where there is none.

use indexmap::IndexMap;

use super::{Condition, Finding, Next};
use crate::cluster::collect::health::Health;
use crate::decide::endpoint::owner::Owner;
use crate::decide::endpoint::references::{Endpoints, Use};
use crate::formats::address::Address;
use crate::layout::paths::MANIFESTS_DIR;
use crate::model::name::HostName;
use crate::model::text;

const RUNBOOK: &str = "repoint-endpoint";

pub fn check(endpoints: &Endpoints, health: Option<&Health>) -> Vec<Finding> {
    // A list rightly names a server that is only down.
    let is_of_a_server = |address: &String| {
        health.is_none_or(|Health { survey, assessment, .. }| {
            let serves = |host: &HostName| {
                assessment.members().any(|entry| entry.is_at(Some(host)))
                    || survey.state(host).is_some_and(|state| state.facts.is_control_plane())
            };
            survey.hosts.iter().any(|(host, probe)| {
                (serves(host) || probe.is_control && probe.state.is_err()) && survey.addresses(host).contains(address)
            })
        })
    };
    let mut stale = IndexMap::<(Use, String), (&Address, Vec<&str>)>::new();
    for reference in endpoints.silent.iter().filter(|it| it.usage == Use::Endpoint || !is_of_a_server(&it.address.host))
    {
        let shown = match reference.usage {
            Use::Endpoint => reference.address.to_string(),
            Use::Listed => reference.address.host.clone(),
        };
        stale.entry((reference.usage, shown)).or_insert((&reference.address, Vec::new())).1.push(&reference.place);
    }
    let mut findings = Vec::new();
    for ((usage, shown), (address, locations)) in stale {
        let seen =
            format!("No server answers at {shown}. That address is used in: {}.", text::list_some(&locations, 8));
        if let Some(Owner::Reachable(host)) = endpoints.owners.get(&address.host) {
            // An API server that does not run or is not ready has a finding already.
            if health.is_none_or(|health| health.ready_api_hosts().contains(host) || !is_control_plane(health, host)) {
                findings.push(at_a_control_plane(seen, host));
            }
            continue;
        }
        let param = if usage == Use::Endpoint { "from" } else { "drop" };
        let evidence = format!("{seen}\nIf it is only down, or behind a firewall, fix that instead.");
        findings.push(repoint(endpoints, evidence, vec![format!("{param}={shown}")]));
    }
    if endpoints.has_foreign_ca {
        let evidence = "ConfigMap cluster-info contains a CA that is not the cluster's, so no node can join.";
        findings.push(repoint(endpoints, evidence.to_owned(), Vec::new()));
    }
    findings
}

fn is_control_plane(health: &Health, host: &HostName) -> bool {
    health.host(host).is_some_and(|seen| seen.facts.is_control_plane())
}

fn at_a_control_plane(seen: String, host: &HostName) -> Finding {
    Finding::new(
        Condition::ApiDown,
        format!("{seen}\nThat is the address of the control-plane node {host}, which is reachable."),
        Next::Person(format!(
            "on {host}, check the firewall and {MANIFESTS_DIR}/kube-apiserver.yaml, and read kube-apiserver's \
             log under /var/log/pods"
        )),
    )
}

/// Whatever it is run for, repoint-endpoint needs a working endpoint, and leaves a silent one only as it is told to.
fn repoint(endpoints: &Endpoints, mut evidence: String, mut params: Vec<String>) -> Finding {
    let silent = endpoints.endpoint.as_ref().filter(|own| endpoints.silent.iter().any(|it| it.address == **own));
    let next = match silent.and_then(|own| Some((own, endpoints.owners.get(&own.host)?))) {
        Some((_, Owner::Reachable(host))) => {
            Next::Person(format!("fix the API server on {host} first, then check again"))
        }
        Some((own, Owner::Unknown)) => {
            evidence += &format!(
                "\nThe endpoint {own} may be a load balancer. Only if it \
                 is gone for good, give the new one as HOST:PORT."
            );
            params.push("endpoint=HOST:PORT".to_owned());
            Next::Apply(RUNBOOK, params)
        }
        Some((_, Owner::Gone)) | None => Next::Apply(RUNBOOK, params),
    };
    Finding::new(Condition::StaleEndpoint, evidence, next)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decide::endpoint::references::Reference;

    #[test]
    fn a_repoint_is_offered_whole_only_for_a_control_plane_that_is_gone() {
        let address = Address::parse("10.0.0.1").unwrap();
        let cases = [
            (Owner::Gone, Condition::StaleEndpoint, "from=10.0.0.1:6443"),
            (Owner::Unknown, Condition::StaleEndpoint, "from=10.0.0.1:6443 endpoint=HOST:PORT"),
            (Owner::Reachable("cp1".into()), Condition::ApiDown, ""),
        ];
        for (owner, condition, expected) in cases {
            let endpoints = Endpoints {
                silent: vec![Reference { place: "here".into(), address: address.clone(), usage: Use::Endpoint }],
                owners: [(address.host.clone(), owner)].into(),
                endpoint: Some(address.clone()),
                has_foreign_ca: false,
            };
            let finding = check(&endpoints, None).remove(0);
            let params = if let Next::Apply(_, params) = finding.next { params.join(" ") } else { String::new() };
            assert_eq!((finding.condition, params.as_str()), (condition, expected));
        }
    }
}
