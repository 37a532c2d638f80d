//! The set-ups in which a rotation would break something, or would leave an old key valid.

use crate::decide::host_change::Files;
use crate::formats::{certificate, manifest};
use crate::layout::kubeadm::certificates::{Authority, SIGNING_CA};
use crate::layout::kubeadm::{API_SERVER, CONTROLLER_MANAGER, ETCD};
use crate::layout::paths::manifest_path;
use crate::model::fault::Fault;

/// The flags that name what is rotated, and the files that they may name.
const FLAGS: [(&str, &str, &[&str]); 16] = [
    (API_SERVER, "client-ca-file", &["ca.crt"]),
    (API_SERVER, "tls-cert-file", &["apiserver.crt"]),
    (API_SERVER, "requestheader-client-ca-file", &["front-proxy-ca.crt"]),
    (API_SERVER, "service-account-key-file", &["sa.pub"]),
    (API_SERVER, "service-account-signing-key-file", &["sa.key"]),
    (CONTROLLER_MANAGER, "root-ca-file", &["ca.crt"]),
    (CONTROLLER_MANAGER, "service-account-private-key-file", &["sa.key"]),
    (CONTROLLER_MANAGER, "cluster-signing-cert-file", &["ca.crt", SIGNING_CA]),
    (CONTROLLER_MANAGER, "cluster-signing-key-file", &["ca.key"]),
    (CONTROLLER_MANAGER, "cluster-signing-kubelet-client-cert-file", &[]),
    (CONTROLLER_MANAGER, "cluster-signing-kubelet-serving-cert-file", &[]),
    (CONTROLLER_MANAGER, "cluster-signing-kube-apiserver-client-cert-file", &[]),
    (ETCD, "trusted-ca-file", &["etcd/ca.crt"]),
    (ETCD, "peer-trusted-ca-file", &["etcd/ca.crt"]),
    (ETCD, "cert-file", &["etcd/server.crt"]),
    (ETCD, "peer-cert-file", &["etcd/peer.crt"]),
];

/// `files` has a control-plane node's PKI directory and manifests.
pub fn of_control_plane(files: &Files, pki_dir: &str, authorities: &[Authority]) -> Vec<Fault> {
    let mut faults = Vec::new();
    for authority in authorities {
        let [path, key] = ["crt", "key"].map(|extension| format!("{pki_dir}/{}.{extension}", authority.file()));
        if !files.contains_key(&key) {
            faults.push(Fault::new(format!("there is no {key}")).hint("an external CA must be rotated where it is"));
        }
        // A rotation that was abandoned leaves two CAs of the same name.
        let mut names: Vec<_> = files
            .get(&path)
            .iter()
            .flat_map(|it| certificate::split(it))
            .map(|it| certificate::common_name(&it))
            .collect();
        names.dedup();
        if names.len() > 1 {
            faults.push(
                Fault::new(format!("{path} holds other CAs too, which a rotation would drop"))
                    .hint("take them out on each node, and add them again afterwards"),
            );
        }
    }
    for (pod, flag, names) in FLAGS.into_iter().filter(|it| it.0 != ETCD || authorities.contains(&Authority::Etcd)) {
        let flags = files.get(&manifest_path(pod)).and_then(|text| manifest::flags(text)).unwrap_or_default();
        let is_usual = |value: &&str| names.iter().any(|name| *value == format!("{pki_dir}/{name}"));
        faults.extend(flags.all(flag).filter(|value| !is_usual(value)).map(|value| {
            Fault::new(format!("{pod} has --{flag}={value}, which a rotation would not change"))
                .hint("use kubeadm's own file for that flag first")
        }));
    }
    faults
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decide::etcd::sample::CA;

    #[test]
    fn a_key_that_is_missing_or_kept_elsewhere_is_an_obstacle() {
        let messages = |flag: &str, key: &str| {
            let pod = format!("spec: {{containers: [{{command: ['--{flag}']}}]}}");
            let files =
                [(manifest_path(API_SERVER), pod), ("/p/ca.crt".into(), CA.into()), (key.into(), String::new())];
            let faults = of_control_plane(&files.into(), "/p", &[Authority::Cluster]);
            faults.into_iter().map(|fault| fault.message).collect::<String>()
        };
        assert_eq!(messages("client-ca-file=/p/ca.crt", "/p/ca.key"), "");
        assert_eq!(messages("client-ca-file=/p/ca.crt", "/p/other"), "there is no /p/ca.key");
        assert!(messages("service-account-key-file=/old.pub", "/p/ca.key").contains("=/old.pub"));
    }
}
