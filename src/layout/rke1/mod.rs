//! What RKE1 makes.

use crate::shell::{Script, script};

/// The container through which every host but the control-plane nodes reaches the API.
pub const PROXY_CONTAINER: &str = "nginx-proxy";
/// These two are inside that container.
pub const CONFD: &str = "/usr/bin/confd";
pub const NGINX_CONFIG: &str = "/etc/nginx/nginx.conf";

pub fn proxy_script() -> Script {
    script!("proxy.sh", CA = "/etc/kubernetes/ssl/kube-ca.pem")
}
