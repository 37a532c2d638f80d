//! Certificates that have expired, or soon will.

use super::{Condition, Finding, Next};
use crate::cluster::survey::Survey;
use crate::cluster::survey::standing::Standing;
use crate::model::text;

const SOON_DAYS: u32 = 30;

pub fn check(survey: &Survey, _: &Standing) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (host, site) in survey.sites() {
        let (condition, days) = match site.expiring(0).next() {
            Some(_) => (Condition::CertificatesExpired, 0),
            None => (Condition::CertificatesExpiring, SOON_DAYS),
        };
        let Some(first) = site.expiring(days).next() else { continue };
        let paths: Vec<&str> = site.expiring(days).map(|certificate| certificate.path.as_str()).collect();
        let next = if paths.iter().any(|path| path.ends_with("ca.crt") || path.ends_with("/ca.pem")) {
            Next::Person("rotate that CA by hand; kubeadm does not renew one".to_owned())
        } else if paths.iter().any(|path| path.contains("/etcd/") && path.ends_with(".pem")) {
            Next::Person(
                "renew etcd's certificates with Kubespray: cluster.yml with -e force_etcd_cert_refresh=true".to_owned(),
            )
        } else {
            Next::Apply("renew-certificates", Vec::new())
        };
        let evidence = format!("On {host}, from {}: {}.", first.expires, text::list_some(&paths, 3));
        findings.push(Finding { condition, evidence, next });
    }
    findings
}
