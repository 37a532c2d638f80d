//! Certificates that have expired, or soon will.

use super::kubelet_credentials::repair_node;
use crate::decide::etcd::survey::Survey;
use crate::diagnose::{Condition, Finding, Next};
use crate::layout::kubespray::RENEW_ETCD_CERTIFICATES;
use crate::layout::paths::{KUBELET_CLIENT_CERTIFICATE, KUBELET_KUBECONFIG};
use crate::model::text;

const SOON_DAYS: u32 = 30;

fn is_kubelets(path: &str) -> bool {
    path == KUBELET_CLIENT_CERTIFICATE || path == KUBELET_KUBECONFIG
}

pub fn check(survey: &Survey) -> Vec<Finding> {
    // renew-certificates then fixes the kubelets too.
    let is_due_elsewhere =
        |days| survey.states().flat_map(|(_, it)| it.expiring(days)).any(|it| !is_kubelets(&it.path));
    let is_control_plane_due = [is_due_elsewhere(0), is_due_elsewhere(SOON_DAYS)];
    let mut findings = Vec::new();
    for (host, state) in survey.states() {
        let (condition, days, needs_all) = match state.expiring(0).next() {
            Some(_) => (Condition::CertificatesExpired, 0, is_control_plane_due[0]),
            None => (Condition::CertificatesExpiring, SOON_DAYS, is_control_plane_due[1]),
        };
        let Some(first) = state.expiring(days).next() else { continue };
        let paths: Vec<&str> = state.expiring(days).map(|certificate| certificate.path.as_str()).collect();
        let next = if paths.iter().any(|path| path.ends_with("ca.crt") || path.ends_with("/ca.pem")) {
            Next::Person("rotate that CA by hand; kubeadm does not renew CAs".to_owned())
        } else if paths.iter().any(|path| path.contains("/etcd/") && path.ends_with(".pem")) {
            Next::Person(format!("renew etcd's certificates with Kubespray: {RENEW_ETCD_CERTIFICATES}"))
        } else if needs_all {
            Next::Apply("renew-certificates", Vec::new())
        } else {
            repair_node(survey)
        };
        let evidence =
            format!("The earliest expiry is {}. Affected certificates: {}.", first.expires, text::list_some(&paths, 3));
        findings.push(Finding::new(condition, evidence, next).on(host));
    }
    findings
}
