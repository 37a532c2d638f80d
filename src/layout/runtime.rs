//! The container runtime that a host's kubelet uses.

use crate::formats::flags::Flags;
use crate::formats::version::Version;

/// kubeadm tells Docker by this very path.
pub const DOCKERSHIM: &str = "/var/run/dockershim.sock";

/// Each with its socket.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Runtime {
    /// kubelet's settings name none.
    #[default]
    Unknown,
    /// Or a runtime that is not known here, and is taken for containerd.
    Containerd(String),
    Crio(String),
    CriDockerd(String),
    /// Docker, driven by kubelet itself.
    Dockershim,
}

pub const CONTAINERD_CONFIG: &str = "/etc/containerd/config.toml";
/// Where the runtimes keep their images and containers.
pub const STORAGE_DIRECTORIES: [&str; 3] = ["/var/lib/containerd", "/var/lib/docker", "/var/lib/containers"];

impl Runtime {
    /// `kubernetes` is the host's version, where an API server tells it.
    pub fn detect(kubelet_flags: &Flags, kubernetes: Option<Version>) -> Self {
        let is_remote = kubelet_flags.get("container-runtime") == Some("remote");
        if kubernetes.is_some_and(Version::has_dockershim) && !is_remote {
            return Self::Dockershim;
        }
        let socket = kubelet_flags.get("container-runtime-endpoint").unwrap_or_default().trim_start_matches("unix://");
        if socket.is_empty() {
            Self::Unknown
        } else if socket.contains("docker") {
            Self::CriDockerd(socket.to_owned())
        } else if socket.contains("crio") {
            Self::Crio(socket.to_owned())
        } else {
            Self::Containerd(socket.to_owned())
        }
    }

    pub fn socket(&self) -> Option<&str> {
        match self {
            Self::Unknown => None,
            Self::Containerd(socket) | Self::Crio(socket) | Self::CriDockerd(socket) => Some(socket),
            Self::Dockershim => Some(DOCKERSHIM),
        }
    }

    /// Whose client a script uses for its images. That is the name of its unit too.
    pub fn client(&self) -> &'static str {
        match self {
            Self::Unknown | Self::Containerd(_) => "containerd",
            Self::Crio(_) => "crio",
            Self::CriDockerd(_) | Self::Dockershim => "docker",
        }
    }
}
