//! Every rule of `runbook diagnose`, and what came of each.

use indexmap::IndexMap;

use super::{Finding, access, api, etcd, host, order, pending_pods, rbd, rke_proxy, rke2_agent, stale_endpoints};
use crate::cluster::collect::diagnostic_data::{Checked, DiagnosticData, Gap};
use crate::model::fault::Fault;

#[derive(Default)]
pub struct Diagnosis {
    /// In the order in which to fix them.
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
    const HOSTS: &str = "the hosts' clocks, disks, runtimes, kubelets and static pods";
    let mut diagnosis = Diagnosis::default();
    let scheduling = seen.scheduling.as_deref();
    let health = at_hand(&seen.health).and_then(Result::ok);
    diagnosis.run(ETCD, at_hand(&seen.health), etcd::check);
    diagnosis.run(HOSTS, at_hand(&seen.health), host::check);
    if seen.health.is_none() {
        let why = Gap::NotOffered("these checks support only kubeadm and Kubespray clusters".to_owned());
        diagnosis.miss(ETCD, &why);
        diagnosis.miss(HOSTS, &why);
    }
    diagnosis.findings.extend(access::check(seen));
    diagnosis.run("ports between the hosts", at_hand(&seen.closed_ports), |closed| host::ports::check(closed));
    diagnosis.run("stale endpoints", at_hand(&seen.endpoints), |endpoints| stale_endpoints::check(endpoints, health));
    diagnosis.run("the tools to restore etcd", at_hand(&seen.restore_tools), etcd::restore_tools::check);
    diagnosis.run("Nodes and leader Leases", Some(seen.heartbeats.as_ref()), |it| api::check_heartbeats(it, health));
    diagnosis.run("dry-run writes and webhooks", Some(seen.admission.as_ref()), api::admission::check);
    diagnosis.run("whether the API servers agree", at_hand(&seen.api_answers), api::answers::check);
    diagnosis.run("aggregated APIs", Some(seen.api_services.as_ref()), |all| api::aggregated::check(all));
    let pods = scheduling.and_then(|it| Ok((&it.pods, seen.pod_evidence.as_ref()?, seen.heartbeats.as_ref()?)));
    diagnosis.run("pods that cannot start", Some(pods.as_ref().map_err(|gap| *gap)), |(pods, evidence, heartbeats)| {
        api::pods::check(pods, evidence, heartbeats, health)
    });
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
    let of_hosts = health.iter().flat_map(|it| &it.hosts).filter_map(|(host, read)| Some((host, read.as_ref().err()?)));
    let of_proxies =
        seen.proxies.iter().flatten().flatten().filter_map(|(host, read)| Some((host, read.as_ref().err()?)));
    let of_machines = seen.rke2.iter().flatten().flat_map(|rke2| &rke2.unseen);
    let blind: IndexMap<_, _> = of_hosts.chain(of_proxies).chain(of_machines).chain(&seen.closed).collect();
    for (host, why) in blind.into_iter().filter(|(host, _)| !seen.unsupported.contains_key(*host)) {
        diagnosis.miss(format!("the host {host}"), &why.clone().into());
    }
    for (host, why) in &seen.unsupported {
        diagnosis.miss(format!("the host {host}"), &Gap::NotOffered(why.message.clone()));
    }
    let obstacles = order::Obstacles {
        unwritable: seen.admission.iter().flat_map(|it| &it.failed_writes).map(|write| write.object).collect(),
        closed: seen.closed_ports.iter().flatten().flatten().cloned().collect(),
    };
    diagnosis.findings = order::arrange(diagnosis.findings, health, &obstacles);
    diagnosis
}
