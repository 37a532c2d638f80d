//! How etcd is run, and where.

use super::kubespray::{DISABLED_ETCD_ENV_FILE, ETCD_ENV_FILE, KUBESPRAY_CA, etcd_service};
use super::paths::{ADMIN_KUBECONFIG, KUBEADM_PKI, disabled_manifest_path, manifest_path};
use crate::formats::manifest;
use crate::model::fault::Result;

/// What starts a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EtcdDeployment {
    StaticPod,
    /// kubeadm's static pod on a host that is no control-plane node, under a standalone kubelet.
    StandalonePod,
    /// A unit that reads an environment file, with a CA, certificate names and member names as Kubespray makes them.
    Systemd,
}

/// Whether etcd belongs to the control plane that kubeadm manages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum EtcdTopology {
    /// Each control-plane node has a member, which its join adds.
    #[default]
    Stacked,
    /// kubeadm only knows the members' addresses, even if they share its hosts.
    /// A host may have one role without the other.
    External,
}

impl EtcdDeployment {
    /// A manifest counts before an environment file, and a stopped member as one that runs.
    pub fn detect(exists: impl Fn(&str) -> bool) -> Option<Self> {
        if exists(&manifest_path("etcd")) || exists(&disabled_manifest_path("etcd")) {
            // A control-plane node that has lost its other manifests still has these.
            let is_control_plane =
                exists(ADMIN_KUBECONFIG) || exists(&format!("{KUBEADM_PKI}/ca.key")) || exists(KUBESPRAY_CA);
            Some(if is_control_plane { Self::StaticPod } else { Self::StandalonePod })
        } else if exists(ETCD_ENV_FILE) || exists(DISABLED_ETCD_ENV_FILE) {
            Some(Self::Systemd)
        } else {
            None
        }
    }

    /// That of a cluster whose members run so.
    pub fn topology(self) -> EtcdTopology {
        match self {
            Self::StaticPod => EtcdTopology::Stacked,
            Self::StandalonePod | Self::Systemd => EtcdTopology::External,
        }
    }

    /// The member's settings, changed so that it joins these members.
    pub fn joining(self, settings: &str, initial_cluster: &str) -> Result<String> {
        match self {
            Self::StaticPod | Self::StandalonePod => manifest::joining(settings, initial_cluster),
            Self::Systemd => Ok(etcd_service::joining(settings, initial_cluster)),
        }
    }

    pub fn settings_path(self) -> String {
        match self {
            Self::StaticPod | Self::StandalonePod => manifest_path("etcd"),
            Self::Systemd => ETCD_ENV_FILE.to_owned(),
        }
    }

    pub fn settings_name(self) -> &'static str {
        match self {
            Self::StaticPod | Self::StandalonePod => "etcd.yaml",
            Self::Systemd => ETCD_ENV_FILE,
        }
    }

    /// Where a person finds out what is wrong with the member.
    pub fn log(self) -> &'static str {
        match self {
            Self::StaticPod | Self::StandalonePod => "etcd's log under /var/log/pods",
            Self::Systemd => "`journalctl -u etcd`",
        }
    }
}

impl EtcdTopology {
    pub fn is_stacked(self) -> bool {
        match self {
            Self::Stacked => true,
            Self::External => false,
        }
    }
}
