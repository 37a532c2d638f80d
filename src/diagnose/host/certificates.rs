//! Control-plane certificates from another CA, or for another address.

use indexmap::IndexMap;

use super::Subject;
use crate::decide::health::host::NamedFile;
use crate::diagnose::{Condition, Finding};
use crate::formats::address::Address;
use crate::formats::certificate;
use crate::layout::kubeadm::{API_SERVER, CONTROLLER_MANAGER, ETCD, SCHEDULER, certificate_name};
use crate::layout::kubespray::RENEW_ETCD_CERTIFICATES;
use crate::layout::paths::ADMIN_KUBECONFIG;

/// A component, its flag for a certificate, and its flag for the CA that must have issued that.
const ISSUED: [(&str, &str, &str); 5] = [
    (API_SERVER, "kubelet-client-certificate", "client-ca-file"),
    (API_SERVER, "proxy-client-cert-file", "requestheader-client-ca-file"),
    (API_SERVER, "etcd-certfile", "etcd-cafile"),
    (ETCD, "cert-file", "trusted-ca-file"),
    (ETCD, "peer-cert-file", "peer-trusted-ca-file"),
];

pub fn check(host: &Subject<'_>) -> Vec<Finding> {
    let health = host.health;
    let is_filled = |(_, file): &(&String, &NamedFile)| !file.pem.is_empty();
    let file = |pod, flag| health.files_of(pod, flag).into_iter().find(is_filled);
    let mut problems = IndexMap::<&String, String>::new();

    let kubeconfigs = [CONTROLLER_MANAGER, SCHEDULER].map(|pod| file(pod, "kubeconfig"));
    let admin = health.files.get_key_value(ADMIN_KUBECONFIG).filter(is_filled);
    let clients = kubeconfigs.into_iter().chain([admin]).map(|it| it.zip(file(API_SERVER, "client-ca-file")));
    // etcd may have one CA for its servers and another for its clients, so only a failure makes those pairs suspect.
    let is_telling = |(_, flag, _): &(&str, &str, &str)| match *flag {
        "etcd-certfile" => host.state.api != Some(Ok(())),
        "cert-file" => !host.state.has_quorum(),
        _ => true,
    };
    let pairs =
        ISSUED.into_iter().filter(is_telling).map(|(pod, flag, ca_flag)| file(pod, flag).zip(file(pod, ca_flag)));
    for ((path, issued), (ca_path, ca)) in pairs.chain(clients).flatten() {
        if !certificate::is_issued_by(&issued.pem, &ca.pem) {
            problems.insert(path, format!("was not issued by the CA in {ca_path}"));
        }
    }

    let facts = &health.facts;
    let peer = facts.etcd.as_ref().and_then(|etcd| Address::parse(etcd.peer_url.split(',').next()?).ok());
    let served = [
        (file(API_SERVER, "tls-cert-file"), facts.api.as_ref().map(|api| api.address.clone())),
        (file(ETCD, "cert-file"), facts.etcd.as_ref().map(|etcd| etcd.client.clone())),
        (file(ETCD, "peer-cert-file"), peer),
    ];
    for ((path, file), address) in served.into_iter().filter_map(|(file, address)| file.zip(address)) {
        if !certificate::covers(&file.pem, &address.host) {
            let names = certificate::alternative_names(&file.pem).join(", ");
            problems.insert(path, format!("is not valid for this host's {}, only for {names}", address.host));
        }
    }
    let finding = |(path, problem): (&String, String)| {
        Finding::advise(Condition::CertificateWrong, format!("The certificate in {path} {problem}."), advice(path))
    };
    problems.into_iter().map(finding).collect()
}

fn advice(path: &str) -> String {
    let restart = "then restart the component that uses it";
    match certificate_name(path) {
        Some(name) if name.ends_with(".conf") => format!("run `kubeadm certs renew {name}` there, {restart}"),
        Some(name) => format!(
            "move it and its key away, and run `kubeadm init phase certs {name} --config FILE` there with the \
             cluster's configuration; {restart}"
        ),
        None => format!("issue it again; on Kubespray, run: {RENEW_ETCD_CERTIFICATES}"),
    }
}
