//! How each distribution lays a host out. Its paths and unit names stand here and nowhere else.

pub mod distribution;
pub mod etcd;
pub mod facts;
pub mod kubeadm;
pub mod kubespray;
pub mod paths;
pub mod rke1;
pub mod rke2;
pub mod runtime;
pub mod search_path;
pub mod shell_inputs;
#[cfg(test)]
pub mod tests;

use crate::formats::flags::Flags;
use crate::formats::version::{self, Version};
use distribution::{Distribution, Installation};
use etcd::{EtcdDeployment, EtcdTopology};
use facts::api::ApiFacts;
use kubespray::{KUBESPRAY_CA, KUBESPRAY_PKI};
use paths::KUBEADM_PKI;
use runtime::Runtime;

/// One host's layout. It is detected once, with the host's facts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    /// `None` for a blank host.
    pub distribution: Option<Distribution>,
    /// `None` if it has no member.
    pub etcd: Option<EtcdDeployment>,
    pub topology: EtcdTopology,
    pub runtime: Runtime,
    /// Where the cluster's certificates are.
    pub pki_dir: &'static str,
}

impl Layout {
    /// `paths` are those of `distribution::marker_paths` that the host has.
    pub fn detect(paths: &[String], api: Option<&ApiFacts>, kubelet_flags: &Flags) -> Self {
        let exists = |path: &str| paths.iter().any(|other| other == path);
        let etcd = EtcdDeployment::detect(exists);
        let topology = if api.is_some_and(ApiFacts::has_external_etcd) {
            EtcdTopology::External
        } else {
            etcd.map(EtcdDeployment::topology).unwrap_or_default()
        };
        let kubernetes = api.and_then(|api| Version::find_minor(version::tag(&api.image)));
        Self {
            distribution: Installation::detect(paths).map(|installation| installation.distribution),
            etcd,
            topology,
            runtime: Runtime::detect(kubelet_flags, kubernetes),
            pki_dir: if exists(KUBESPRAY_CA) { KUBESPRAY_PKI } else { KUBEADM_PKI },
        }
    }

    pub fn is_kubespray(&self) -> bool {
        self.distribution == Some(Distribution::Kubespray)
    }
}

/// That of a blank host.
impl Default for Layout {
    fn default() -> Self {
        Self::detect(&[], None, &Flags::default())
    }
}
