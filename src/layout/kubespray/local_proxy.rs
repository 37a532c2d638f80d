//! The proxy through which a Kubespray node reaches the API servers.
//! A control-plane node has one only if its API server binds to an address of its own.

use crate::formats::manifest;
use crate::layout::paths::MANIFESTS_DIR;

/// Each proxy's pod, its configuration inside it, and the signal after which it has read that again.
const PROXIES: [(&str, &str, &str); 2] =
    [("nginx-proxy", "/etc/nginx/nginx.conf", "HUP"), ("haproxy", "/usr/local/etc/haproxy/haproxy.cfg", "TERM")];

/// The configuration and the manifest of each, on the host. Kubespray installs one of them before it joins a worker.
pub const PROXY_FILES: [[&str; 2]; 2] = [
    ["/etc/nginx/nginx.conf", "/etc/kubernetes/manifests/nginx-proxy.yml"],
    ["/etc/haproxy/haproxy.cfg", "/etc/kubernetes/manifests/haproxy.yml"],
];

pub fn proxy_manifests() -> [&'static str; 2] {
    PROXY_FILES.map(|[_, manifest]| manifest)
}

pub fn is_proxy_pod(name: &str) -> bool {
    PROXIES.iter().any(|(pod, ..)| *pod == name)
}

/// The port on which either proxy's configuration has it listen for kubelet.
pub fn listen_port(config: &str) -> Option<u16> {
    config.split("127.0.0.1:").nth(1)?.split(|it: char| !it.is_ascii_digit()).next()?.parse().ok()
}

/// A node's proxy to the API servers.
pub struct LocalProxy {
    /// Of its configuration, on the host.
    pub path: String,
    pub pod: String,
    pub signal: String,
}

impl LocalProxy {
    pub fn of(manifest: &str) -> Option<Self> {
        PROXIES.into_iter().find_map(|(pod, inside, signal)| {
            Some(Self { path: manifest::host_path(manifest, inside)?, pod: pod.to_owned(), signal: signal.to_owned() })
        })
    }

    pub fn manifest_name(&self) -> String {
        format!("{}.yml", self.pod)
    }

    /// Its configuration, then its manifest.
    pub fn files(&self) -> Vec<String> {
        vec![self.path.clone(), format!("{MANIFESTS_DIR}/{}", self.manifest_name())]
    }
}
