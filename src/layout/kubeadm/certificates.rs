//! The certificates and CAs in kubeadm's PKI directory.

use crate::model::Value;

/// The certificates of the CAs that rotations have replaced. Nothing trusts them: they identify older backups.
pub const RETIRED_CAS: &str = "retired-ca.crt";
/// The controller-manager cannot sign with a bundle, so it has this file during a rotation.
pub const SIGNING_CA: &str = "signing-ca.crt";
/// Where the new CAs wait during a rotation, on one node.
pub const ROTATION_DIR: &str = "rotation";
pub const ENCRYPTION_CONFIG: &str = "encryption-config.yaml";

/// A certificate that has names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Server {
    Api,
    Etcd,
    EtcdPeer,
}

impl Server {
    pub const ALL: [Self; 3] = [Self::Api, Self::Etcd, Self::EtcdPeer];

    /// Without its extension.
    pub fn file(self) -> &'static str {
        match self {
            Self::Api => "apiserver",
            Self::Etcd => "etcd/server",
            Self::EtcdPeer => "etcd/peer",
        }
    }

    pub fn phase(self) -> String {
        self.file().replace('/', "-")
    }

    pub fn ca(self) -> &'static str {
        if self == Self::Api { Authority::Cluster.file() } else { Authority::Etcd.file() }
    }

    /// The list of its extra names in a ClusterConfiguration.
    pub fn names_in(self, cluster: &mut Value) -> &mut Value {
        match self {
            Self::Api => &mut cluster["apiServer"]["certSANs"],
            Self::Etcd => &mut cluster["etcd"]["local"]["serverCertSANs"],
            Self::EtcdPeer => &mut cluster["etcd"]["local"]["peerCertSANs"],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Authority {
    Cluster,
    FrontProxy,
    Etcd,
}

impl Authority {
    pub const ALL: [Self; 3] = [Self::Cluster, Self::FrontProxy, Self::Etcd];

    /// Without its extension.
    pub fn file(self) -> &'static str {
        match self {
            Self::Cluster => "ca",
            Self::FrontProxy => "front-proxy-ca",
            Self::Etcd => "etcd/ca",
        }
    }

    pub fn phase(self) -> String {
        self.file().replace('/', "-")
    }

    /// What it issues on a control-plane node, without extensions. The API server's own certificate is left out.
    pub fn clients_and_peers(self) -> &'static [&'static str] {
        match self {
            Self::Cluster => &["apiserver-kubelet-client"],
            Self::FrontProxy => &["front-proxy-client"],
            Self::Etcd => &["apiserver-etcd-client", "etcd/healthcheck-client", "etcd/peer", "etcd/server"],
        }
    }
}

/// The kubeconfigs that hold a client certificate which kubeadm renews.
pub const KUBECONFIGS: [&str; 4] = ["admin.conf", "super-admin.conf", "controller-manager.conf", "scheduler.conf"];
