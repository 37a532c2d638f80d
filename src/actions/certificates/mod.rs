//! Renewing a kubeadm cluster's certificates. All of it works with the API down.

pub mod external_etcd;
pub mod kubelet;
pub mod renew;
pub mod renewable;
pub mod served;

use crate::layout::paths::KUBELET_DIR;

fn is_authority(path: &str) -> bool {
    path.ends_with("ca.crt")
}

/// Whether it is etcd's CA, or issued by that.
fn is_etcds(path: &str) -> bool {
    path.contains("/etcd/") || path.ends_with("/apiserver-etcd-client.crt")
}

fn is_kubelets(path: &str) -> bool {
    path.starts_with(KUBELET_DIR) || path.ends_with("/kubelet.conf")
}

fn day(time: Option<jiff::Timestamp>) -> String {
    time.map_or("an unknown day".to_owned(), |time| time.strftime("%F").to_string())
}
