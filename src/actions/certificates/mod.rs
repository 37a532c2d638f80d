//! Renewing a kubeadm cluster's certificates. All of it works with the API down.

pub mod kubelet;
pub mod renew;
pub mod renewable;
pub mod served;

use std::collections::BTreeMap;

use crate::cluster::sections::read_sections;
use crate::model::fault::Result;
use crate::operations::context::Reader;

/// A host's certificates by their files, without any key.
async fn on_host(cx: &Reader<'_>, host: &str) -> Result<BTreeMap<String, String>> {
    let mut found =
        BTreeMap::from_iter(read_sections(&*cx.cluster.fleet.host(host)?, include_str!("list.sh"), &[]).await?);
    found.retain(|_, pem| pem.contains("BEGIN CERTIFICATE"));
    Ok(found)
}

fn is_authority(path: &str) -> bool {
    path.ends_with("ca.crt")
}

fn is_kubelets(path: &str) -> bool {
    path.starts_with("/var/lib/kubelet/") || path.ends_with("/kubelet.conf")
}

fn day(time: Option<jiff::Timestamp>) -> String {
    time.map_or("an unknown day".to_owned(), |time| time.strftime("%F").to_string())
}
