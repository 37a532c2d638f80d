//! Reads the state of a host's kubelet.

use crate::cluster::Cluster;
use crate::decide::node::kubelet::Kubelet;
use crate::formats::flags::Flags;
use crate::layout::facts::host::HostFacts;
use crate::model::fault::Result;
use crate::model::name::HostName;
use crate::shell::{Script, script};

/// The keys of kubelet's configuration that name a file, each with the flag that overrides it.
const FILE_KEYS: [(&str, &str); 4] = [
    ("clientCAFile", "client-ca-file"),
    ("resolvConf", "resolv-conf"),
    ("tlsCertFile", "tls-cert-file"),
    ("tlsPrivateKeyFile", "tls-private-key-file"),
];

/// Docker counts as down if it has not answered in `docker_seconds`.
pub fn script(facts: &HostFacts, docker_seconds: u64) -> Script {
    let flags = Flags::of_command(&facts.kubelet_command);
    let in_effect = FILE_KEYS.iter().filter(|(_, flag)| flags.get(flag).or(facts.kubelet_flags.get(flag)).is_none());
    script!(
        "scripts/kubelet.sh" for facts,
        CONFIG_FLAG = flags.get("config"),
        KUBECONFIG_FLAG = flags.get("kubeconfig"),
        FILE_KEYS = in_effect.map(|(key, _)| *key).collect::<Vec<_>>().join(" "),
        DOCKER_SECONDS = docker_seconds
    )
}

pub async fn read(cluster: &Cluster, host: &HostName) -> Result<Kubelet> {
    let facts = cluster.facts(host).await?;
    Ok(Kubelet::parse(&cluster.fleet.host(host)?.sections(script(&facts, 20)).await?, facts.clock()))
}
