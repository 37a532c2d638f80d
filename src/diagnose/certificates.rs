//! Certificates that have expired, or soon will.

use super::{Condition, Finding, Next};
use crate::decide::etcd::quorum::QuorumAssessment;
use crate::decide::etcd::survey::Survey;
use crate::model::text;

const SOON_DAYS: u32 = 30;

pub fn check(survey: &Survey, _: &QuorumAssessment) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (host, state) in survey.states() {
        let (condition, days) = match state.expiring(0).next() {
            Some(_) => (Condition::CertificatesExpired, 0),
            None => (Condition::CertificatesExpiring, SOON_DAYS),
        };
        let Some(first) = state.expiring(days).next() else { continue };
        let paths: Vec<&str> = state.expiring(days).map(|certificate| certificate.path.as_str()).collect();
        let next = if paths.iter().any(|path| path.ends_with("ca.crt") || path.ends_with("/ca.pem")) {
            Next::Person("rotate that CA by hand; kubeadm does not renew CAs".to_owned())
        } else if paths.iter().any(|path| path.contains("/etcd/") && path.ends_with(".pem")) {
            Next::Person(
                "renew etcd's certificates with Kubespray: ansible-playbook -i INVENTORY --become cluster.yml -e \
                 force_etcd_cert_refresh=true"
                    .to_owned(),
            )
        } else {
            Next::Apply("renew-certificates", Vec::new())
        };
        let evidence = format!(
            "On {host}, the earliest expiry is {}. Affected certificates: {}.",
            first.expires,
            text::list_some(&paths, 3)
        );
        findings.push(Finding { condition, evidence, next });
    }
    findings
}
