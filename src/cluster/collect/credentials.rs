//! Finds the credentials and the copies of etcd's data on a host.

use crate::cluster::Cluster;
use crate::decide::node::credentials::HeldSecrets;
use crate::model::fault::Result;
use crate::model::name::HostName;
use crate::shell::script;

/// `ca` is the cluster's CA certificate, and `named` are further files to look at.
pub async fn read(cluster: &Cluster, host: &HostName, ca: &str, named: &[String]) -> Result<HeldSecrets> {
    let script = script!("scripts/credentials.sh", PATHS = named.join("\n"));
    Ok(HeldSecrets::parse(&cluster.fleet.host(host)?.sections(script).await?, ca))
}
