//! Reads the state of a host's kubelet.

use crate::cluster::Cluster;
use crate::decide::node::kubelet::Kubelet;
use crate::formats::flags::Flags;
use crate::model::fault::Result;
use crate::model::name::HostName;
use crate::shell::script;

pub async fn read(cluster: &Cluster, host: &HostName) -> Result<Kubelet> {
    let facts = cluster.facts(host).await?;
    let flags = Flags::of_command(&facts.kubelet_command);
    let script = script!(
        "scripts/kubelet.sh" for facts,
        CONFIG_FLAG = flags.get("config"),
        KUBECONFIG_FLAG = flags.get("kubeconfig")
    );
    Ok(Kubelet::parse(&cluster.fleet.host(host)?.sections(script).await?, facts.clock()))
}
