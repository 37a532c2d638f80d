//! Reads the certificates that kubeadm and kubelet keep on a host.

use std::collections::BTreeMap;

use crate::cluster::Cluster;
use crate::model::fault::Result;
use crate::model::name::HostName;
use crate::shell::script;

/// Each by its file, without any key.
pub async fn read(cluster: &Cluster, host: &HostName) -> Result<BTreeMap<String, String>> {
    let sections = cluster.fleet.host(host)?.sections(script!("scripts/certificates.sh")).await?;
    let found = sections.iter().filter(|(_, pem)| pem.contains("BEGIN CERTIFICATE"));
    Ok(found.map(|(path, pem)| (path.to_owned(), pem.to_owned())).collect())
}
