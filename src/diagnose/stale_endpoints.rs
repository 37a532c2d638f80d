//! Settings that name an API server or an etcd member where there is none.

use indexmap::IndexMap;

use super::{Condition, Finding, Next};
use crate::cluster::endpoints::{Endpoints, Use};
use crate::cluster::survey::Survey;
use crate::cluster::survey::standing::Standing;
use crate::model::text;

const RUNBOOK: &str = "repoint-endpoint";

pub fn check(endpoints: &Endpoints, triage: Option<&(Survey, Standing)>) -> Vec<Finding> {
    // A list rightly names a server that is only down.
    let is_of_a_server = |address: &String| {
        triage.is_none_or(|(survey, standing)| {
            let serves = |host: &String| {
                standing.seats().any(|seat| seat.is_at(Some(host)))
                    || survey.site(host).is_some_and(|site| site.facts.api.is_some())
            };
            survey.hosts.iter().any(|(host, sighting)| {
                (serves(host) || sighting.is_control && sighting.site.is_err())
                    && survey.addresses(host).contains(address)
            })
        })
    };
    let mut stale = IndexMap::<(Use, String), Vec<&str>>::new();
    for reference in endpoints.silent.iter().filter(|it| it.usage == Use::Endpoint || !is_of_a_server(&it.address.host))
    {
        let address = if reference.usage == Use::Endpoint {
            reference.address.to_string()
        } else {
            reference.address.host.clone()
        };
        stale.entry((reference.usage, address)).or_default().push(&reference.place);
    }
    let finding = |((usage, address), places): ((Use, String), Vec<&str>)| {
        let (places, param) = (text::list_some(&places, 8), if usage == Use::Endpoint { "from" } else { "drop" });
        let caution = "If it is only down, or behind a firewall, mend that instead.";
        Finding {
            condition: Condition::StaleEndpoint,
            evidence: format!("No server answers at {address}. It stands in: {places}.\n{caution}"),
            next: Next::Apply(RUNBOOK, vec![format!("{param}={address}")]),
        }
    };
    let foreign = endpoints.has_foreign_ca.then(|| Finding {
        condition: Condition::StaleEndpoint,
        evidence: "ConfigMap cluster-info holds a CA that is not the cluster's, so no node can join.".to_owned(),
        next: Next::Apply(RUNBOOK, Vec::new()),
    });
    stale.into_iter().map(finding).chain(foreign).collect()
}
