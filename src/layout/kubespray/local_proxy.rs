//! The proxy through which a Kubespray worker reaches the API servers.

use crate::formats::manifest;

/// Each proxy's pod, its configuration inside it, and the signal after which it has read that again.
const PROXIES: [(&str, &str, &str); 2] =
    [("nginx-proxy", "/etc/nginx/nginx.conf", "HUP"), ("haproxy", "/usr/local/etc/haproxy/haproxy.cfg", "TERM")];

/// A worker's proxy to the API servers.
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
}
