//! Every rule of `runbook diagnose`, and what came of each.

use indexmap::IndexMap;

use super::{
    Condition, Finding, access, duplicate_manifests, pending_pods, rbd, restore_tools, rke_proxy, rke2_agent,
    stale_endpoints,
};
use crate::cluster::collect::diagnostic_data::{Checked, DiagnosticData, Gap};
use crate::model::fault::Fault;

#[derive(Default)]
pub struct Diagnosis {
    /// The weightiest first.
    pub findings: Vec<Finding>,
    pub checked: Vec<&'static str>,
    /// The checks that were tried and got no answer, in whole or in part, by the reason.
    pub unanswered: IndexMap<String, Vec<String>>,
    /// The checks that there are not for this layout or this way in, by the reason.
    pub not_offered: IndexMap<String, Vec<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Found,
    /// Nothing was found, but the trouble may be where a check got no answer.
    Inconclusive,
    Clean,
}

impl Diagnosis {
    pub fn verdict(&self) -> Verdict {
        match (self.findings.is_empty(), self.unanswered.is_empty()) {
            (false, _) => Verdict::Found,
            (true, false) => Verdict::Inconclusive,
            (true, true) => Verdict::Clean,
        }
    }

    fn miss(&mut self, check: impl Into<String>, gap: &Gap) {
        let (checks, why) = match gap {
            Gap::NoAnswer(fault) => (&mut self.unanswered, &fault.message),
            Gap::NotOffered(why) => (&mut self.not_offered, why),
        };
        checks.entry(why.clone()).or_default().push(check.into());
    }

    fn run<T>(
        &mut self,
        name: &'static str,
        check_if: Option<Result<&T, &Gap>>,
        rule: impl FnOnce(&T) -> Vec<Finding>,
    ) {
        match check_if {
            Some(Ok(seen)) => {
                self.findings.extend(rule(seen));
                self.checked.push(name);
            }
            Some(Err(why)) => self.miss(name, why),
            None => {}
        }
    }
}

fn at_hand<T>(check_if: &Checked<T>) -> Option<Result<&T, &Gap>> {
    check_if.as_ref().map(Result::as_ref)
}

pub fn diagnose(seen: &DiagnosticData) -> Diagnosis {
    const ETCD: &str = "etcd, its members, the API servers and certificates";
    let mut diagnosis = Diagnosis::default();
    let scheduling = seen.scheduling.as_ref();
    let triage = at_hand(&seen.etcd).and_then(Result::ok);
    diagnosis.run(ETCD, at_hand(&seen.etcd), |(survey, assessment)| super::all_of_a_survey(survey, assessment));
    if seen.etcd.is_none() {
        diagnosis.miss(ETCD, &Gap::NotOffered("these checks support only kubeadm and Kubespray clusters".to_owned()));
    }
    diagnosis.findings.extend(access::check(seen));
    diagnosis.run("stale endpoints", at_hand(&seen.endpoints), |endpoints| stale_endpoints::check(endpoints, triage));
    diagnosis.run("duplicate static-pod manifests", at_hand(&seen.manifests), duplicate_manifests::check);
    diagnosis.run("the tools to restore etcd", at_hand(&seen.restore_tools), restore_tools::check);
    for (host, tools) in seen.restore_tools.iter().flatten().flatten() {
        if let Err(fault) = tools {
            diagnosis.miss(format!("the tools to restore etcd on {host}"), &Gap::NoAnswer(fault.clone()));
        }
    }
    let provisioner = at_hand(&seen.rbd).transpose();
    let storage = scheduling.and_then(|scheduling| provisioner.map(|_| &scheduling.storage));
    let of_rbd =
        storage.ok().zip(provisioner.ok().flatten()).map(|(storage, it)| rbd::check(storage, it)).unwrap_or_default();
    diagnosis.run("Pending pods", Some(scheduling), |scheduling| pending_pods::check(scheduling, !of_rbd.is_empty()));
    diagnosis.run("PVCs waiting for rbd", Some(storage), |_| of_rbd);
    diagnosis.run("RKE's nginx-proxy", at_hand(&seen.proxies), rke_proxy::check);
    let results = at_hand(&seen.rke2).map(|rke2| rke2.map(|rke2| (rke2, rke2.check(None))));
    let of_rke2 = results.as_ref().map(|results| results.as_ref().map_err(|gap| *gap));
    diagnosis.run("RKE2's agents", of_rke2, |(rke2, results)| rke2_agent::check(rke2, results));
    for (check, why) in results.iter().flatten().flat_map(|(_, results)| &results.unchecked) {
        diagnosis.miss(format!("RKE2's {check}"), &Fault::new(why).into());
    }
    let of_manifests =
        seen.manifests.iter().flatten().flatten().filter_map(|(host, read)| Some((host, read.as_ref().err()?)));
    let of_proxies =
        seen.proxies.iter().flatten().flatten().filter_map(|(host, read)| Some((host, read.as_ref().err()?)));
    let of_machines = seen.rke2.iter().flatten().flat_map(|rke2| &rke2.unseen);
    let blind: IndexMap<_, _> = of_manifests.chain(of_proxies).chain(of_machines).chain(&seen.closed).collect();
    for (host, why) in blind.into_iter().filter(|(host, _)| !seen.unsupported.contains_key(*host)) {
        diagnosis.miss(format!("the host {host}"), &why.clone().into());
    }
    for (host, why) in &seen.unsupported {
        diagnosis.miss(format!("the host {host}"), &Gap::NotOffered(why.message.clone()));
    }
    // A machine that has not joined comes before the pods that wait for it.
    diagnosis.findings.sort_by_key(|finding| match finding.condition {
        Condition::Rke2(_) => Condition::RkeProxyDown,
        other => other,
    });
    diagnosis
}
