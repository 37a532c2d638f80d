//! The API endpoint after a restore.
//! No API server can be asked, so it stays unless it leads only to hosts that are left out.

use std::collections::{BTreeMap, BTreeSet};

use crate::decide::etcd::survey::Survey;
use crate::formats::address::Address;
use crate::formats::certificate;
use crate::layout::facts::host::HostFacts;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::model::text;

/// What the first control-plane node of the restored cluster knows.
pub struct EndpointEvidence<'a> {
    pub host: &'a HostName,
    pub facts: &'a HostFacts,
    /// Its API server's certificate.
    pub certificate: &'a str,
    /// The addresses of the name in the requested endpoint, or else in the present one.
    pub resolved: BTreeMap<String, BTreeSet<String>>,
}

#[derive(Debug)]
pub struct EndpointChoice {
    pub address: Address,
    /// The names and addresses that clients must no longer use.
    pub stale: BTreeSet<String>,
    pub follow_up: Option<String>,
}

pub fn choose(
    survey: &Survey,
    left_out: &[HostName],
    requested: Option<Address>,
    evidence: &EndpointEvidence<'_>,
) -> Result<EndpointChoice> {
    let names = |host: &HostName| survey.hosts[host].identity.names.clone().into_iter().chain(survey.addresses(host));
    let mut stale: BTreeSet<String> = left_out.iter().flat_map(names).collect();
    let is_gone = |address: &Address| {
        let resolved = evidence.resolved.get(&address.host);
        stale.contains(&address.host)
            || resolved.is_some_and(|resolved| !resolved.is_empty() && resolved.is_subset(&stale))
    };
    let current = evidence.facts.endpoint.clone().filter(|current| !current.is_loopback());
    let own = evidence.facts.api.as_ref().map(|api| api.address.clone());
    let address = requested.or(current.clone().filter(|current| !is_gone(current))).or(own);
    let address = address.ok_or_else(|| Fault::new("there is no API server"))?;
    if is_gone(&address) {
        return Err(Fault::new(format!("{address} cannot be the endpoint: its host is left out of the restore"))
            .hint("choose another endpoint with -e endpoint=HOST:PORT"));
    }
    let is_a_node = survey.states().any(|(_, state)| state.facts.api.iter().any(|api| api.address == address));
    let absent = text::list(left_out);
    if current.as_ref() == Some(&address) {
        let needs_edit = !is_a_node && !left_out.is_empty();
        let follow_up = needs_edit.then(|| format!("Remove {absent} from the load balancer or DNS behind {address}"));
        return Ok(EndpointChoice { address, stale, follow_up });
    }
    if !is_a_node && !certificate::covers(evidence.certificate, &address.host) {
        return Err(Fault::new(format!(
            "{address} cannot be the endpoint: it is not in the certificate of {}",
            evidence.host
        ))
        .hint("use an address that is in the certificate, or omit `endpoint`"));
    }
    let outside = "kubeconfigs, DNS names and CNI settings outside the nodes";
    // Where admin.conf points at its own host, what the others use cannot be seen from here.
    let follow_up = match &current {
        Some(_) => Some(format!("Point {outside} at {}", address.url())),
        None if left_out.is_empty() => None,
        None => Some(format!("Remove {absent} from load balancers, {outside}")),
    };
    stale.extend(current.map(|current| current.to_string()));
    Ok(EndpointChoice { address, stale, follow_up })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decide::etcd::sample::{ALONE, facts, host_state, names, off, survey};

    #[test]
    fn the_endpoint_moves_only_if_it_leads_to_no_host_that_stays_or_another_is_requested() {
        let survey = survey([off(), host_state(2, &[1, 2, 3], ALONE, 50), off()]);
        let resolved = [("dead.example", "10.0.0.1,10.0.0.3"), ("mixed.example", "10.0.0.1,10.0.0.2")];
        let resolved =
            BTreeMap::from(resolved.map(|(name, addresses)| {
                (name.to_owned(), BTreeSet::from_iter(addresses.split(',').map(str::to_owned)))
            }));
        let cases = [
            ("10.0.0.2", None, "10.0.0.2:6443; "),
            ("10.0.0.1", None, "10.0.0.2:6443; Point kubeconfigs"),
            ("dead.example", None, "10.0.0.2:6443; Point kubeconfigs"),
            ("mixed.example", None, "mixed.example:6443; Remove cp1, cp3 from the load balancer"),
            ("10.0.0.100", None, "10.0.0.100:6443; Remove cp1, cp3 from the load balancer"),
            ("127.0.0.1", None, "10.0.0.2:6443; Remove cp1, cp3 from load balancers"),
            ("10.0.0.100", Some("10.0.0.2"), "10.0.0.2:6443; Point kubeconfigs"),
            ("10.0.0.2", Some("10.0.0.3"), "10.0.0.3:6443 cannot be the endpoint: its host is left out"),
            (
                "10.0.0.2",
                Some("other.example"),
                "other.example:6443 cannot be the endpoint: it is not in the certificate",
            ),
        ];
        for (current, requested, expected) in cases {
            let facts = HostFacts { endpoint: Address::parse(current).ok(), ..facts(2, "3.5.16-0") };
            let evidence =
                EndpointEvidence { host: &"cp2".into(), facts: &facts, certificate: "", resolved: resolved.clone() };
            let requested = requested.map(|text| Address::parse(text).unwrap());
            let outcome = match choose(&survey, &names("cp1,cp3"), requested, &evidence) {
                Ok(chosen) => format!("{}; {}", chosen.address, chosen.follow_up.unwrap_or_default()),
                Err(fault) => fault.message,
            };
            assert!(outcome.starts_with(expected), "{current}: {outcome}");
        }
    }
}
