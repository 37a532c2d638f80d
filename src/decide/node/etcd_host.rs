//! What a blank host needs in order to run etcd under a standalone kubelet.

use super::join_checks::PreflightFacts;
use crate::layout::kubeadm::manifest_patches;
use crate::model::fault::Fault;
use crate::model::name::HostName;
use crate::model::yaml;

/// Any version will do, since such a kubelet talks to no API server.
pub fn missing_programs(host: &HostName, preflight: &PreflightFacts) -> Vec<Fault> {
    let needs = [
        (preflight.kubeadm.is_some(), "working kubeadm"),
        (preflight.kubelet.is_some() && !preflight.is_kubelet_masked, "working kubelet"),
        (!preflight.runtimes.is_empty(), "container runtime running"),
    ];
    let refusal = |what| {
        Fault::new(format!("{host} has no {what}"))
            .hint("install a container runtime, kubelet and kubeadm there, as on the other etcd hosts")
    };
    needs.into_iter().filter(|(is_there, _)| !is_there).map(|(_, what)| refusal(what)).collect()
}

/// The paths in the container that a peer's etcd reads, and that kubeadm does not make. Each may be that host's own.
pub fn own_files(manifest: &str) -> Vec<String> {
    let pod = yaml::parse("", manifest).map(|root| root.value()).unwrap_or_default();
    let inputs = manifest_patches::inputs(&pod["spec"]);
    inputs.into_iter().filter(|path| !manifest_patches::is_provided(path)).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::version::Version;

    #[test]
    fn each_missing_program_is_named() {
        let preflight = PreflightFacts { kubeadm: Some(Version::minor(1, 28)), ..PreflightFacts::default() };
        let messages = Vec::from_iter(missing_programs(&"e4".into(), &preflight).into_iter().map(|it| it.message));
        assert_eq!(messages, ["e4 has no working kubelet", "e4 has no container runtime running"]);
    }

    #[test]
    fn a_certificate_that_kubeadm_does_not_make_is_the_hosts_own() {
        let manifest = "spec: {containers: [{command: [etcd, --data-dir=/var/lib/etcd,
            --cert-file=/etc/kubernetes/pki/etcd/server.crt, --peer-cert-file=/etc/etcd/peer.pem]}]}";
        assert_eq!(own_files(manifest), ["/etc/etcd/peer.pem"]);
    }
}
