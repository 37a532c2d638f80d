//! Healthy hosts for tests.

use std::sync::Arc;

use super::host::{HostHealth, NamedFile};
use crate::decide::etcd::sample::{CA, facts};
use crate::decide::node::kubelet::Kubelet;
use crate::formats::sections::Sections;
use crate::layout::facts::host::HostFacts;
use crate::layout::kubeadm::PODS;
use crate::layout::paths::{ADMIN_KUBECONFIG, KUBEADM_PKI, manifest_path};

pub const PKI: &str = KUBEADM_PKI;

pub fn kubelet(changes: &[(&str, &str)]) -> Kubelet {
    let usual = [("unit", "LoadState=loaded"), ("up", ""), ("config", ""), ("server", "https://10.0.0.1:6443")];
    let is_kept = |(name, _): &(&str, &str)| !changes.contains(&("without", *name));
    Kubelet::parse(&usual.into_iter().filter(is_kept).chain(changes.iter().copied()).collect::<Sections>(), 0.0)
}

pub fn control_plane(n: u64) -> HostHealth {
    let manifest = |pod: &str| {
        let text = format!(
            "kind: Pod
metadata: {{name: {pod}}}
spec:
  containers:
  - command:
    - --client-ca-file={PKI}/ca.crt
    - --service-account-key-file={PKI}/sa.pub
    - --service-account-signing-key-file={PKI}/sa.key
    - --service-cluster-ip-range=10.96.0.0/12
    volumeMounts: [{{name: pki, mountPath: {PKI}}}]
  volumes: [{{name: pki, hostPath: {{path: {PKI}}}}}]
"
        );
        (manifest_path(pod), text)
    };
    let file =
        |path: String| (path, NamedFile { key_hash: "1".to_owned(), pem: CA.to_owned(), ..NamedFile::default() });
    let paths = ["ca.crt", "sa.pub", "sa.key"].map(|name| format!("{PKI}/{name}"));
    HostHealth {
        facts: Arc::new(HostFacts { addresses: vec![format!("10.0.0.{n}")], ..facts(n, "3.5.16-0") }),
        kubelet: Some(kubelet(&[])),
        has_network_config: true,
        listening: [2379, 2380, 6443, 10250, 10257, 10259].into(),
        manifests: PODS.map(manifest).into(),
        running: PODS.map(str::to_owned).into(),
        files: paths.into_iter().chain([ADMIN_KUBECONFIG.to_owned()]).map(file).collect(),
        ..HostHealth::default()
    }
}

pub fn edit_manifest(health: &mut HostHealth, pod: &str, from: &str, to: &str) {
    let text = health.manifests.get_mut(&manifest_path(pod)).unwrap();
    assert!(text.contains(from));
    *text = text.replace(from, to);
}
