//! The versions of kubeadm's configuration.

use crate::formats::version::Version;

/// A version of kubeadm's configuration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum KubeadmApiVersion {
    V1beta2,
    V1beta3,
    V1beta4,
}

impl KubeadmApiVersion {
    /// The newest that this kubeadm reads.
    pub fn of(kubeadm: Version) -> Self {
        match kubeadm {
            _ if kubeadm < Version::minor(1, 22) => Self::V1beta2,
            _ if kubeadm < Version::minor(1, 31) => Self::V1beta3,
            _ => Self::V1beta4,
        }
    }

    pub fn api_version(self) -> &'static str {
        match self {
            Self::V1beta2 => "kubeadm.k8s.io/v1beta2",
            Self::V1beta3 => "kubeadm.k8s.io/v1beta3",
            Self::V1beta4 => "kubeadm.k8s.io/v1beta4",
        }
    }
}
