//! An RKE host whose way to the API is silent.

use std::collections::BTreeMap;

use super::{Condition, Finding, Next};
use crate::decide::rke1::{NginxProxy, ProxyProblem};
use crate::model::fault::Result;
use crate::model::name::HostName;

pub fn check(proxies: &BTreeMap<HostName, Result<NginxProxy>>) -> Vec<Finding> {
    let finding = |(host, proxy): (&HostName, &Result<NginxProxy>)| {
        let proxy = proxy.as_ref().ok()?;
        let mut evidence = proxy.chain(host);
        let problem = proxy.problem()?;
        if problem != ProxyProblem::WrongConfd {
            return Some(Finding::new(Condition::RkeProxyDown, evidence, Next::Person(problem.advice().to_owned())));
        }
        evidence += &format!(
            "\n\
             FILE is a static confd built for {}. Alternatively, pass -e image=NAME with an image that has the right \
             confd.",
            proxy.architecture
        );
        Some(Finding::new(
            Condition::RkeWrongConfd,
            evidence,
            Next::Apply("fix-rke-nginx-proxy", vec!["confd=FILE".to_owned()]),
        ))
    };
    proxies.iter().filter_map(finding).collect()
}
