//! Reads what decides whether a host can join.

use std::collections::BTreeSet;

use super::manifests;
use crate::cluster::Cluster;
use crate::cluster::sections::read_sections;
use crate::decide::node::join_checks::{Docker, PROXY_MANIFESTS, PreflightFacts, usable_runtimes};
use crate::formats::version::Version;
use crate::layout::facts::host::HostFacts;
use crate::model::fault::Result;

pub async fn read(cluster: &Cluster, host: &str, donor_host: &str, donor: &HostFacts) -> Result<PreflightFacts> {
    let facts = cluster.facts(host).await?;
    let shared =
        manifests::shared_files(cluster, donor_host, &manifests::read(cluster, donor_host).await?).await?.hashes;
    let donor_runtime = donor.runtime_socket();
    let peer = donor.etcd.iter().map(|etcd| &etcd.client).chain(donor.api.iter().map(|api| &api.address)).next();
    let peer = peer.map_or("", |address| &address.host);
    let variables = [("peer", peer), ("etcd_dir", donor.etcd_dir()), ("donor_runtime", donor_runtime)];
    let sections =
        read_sections(&*cluster.fleet.host(host)?, include_str!("../scripts/candidate.sh"), &variables).await?;
    let text = |name: &str| sections.get(name).map_or("", |text| text.trim());
    let lines = |name: &str| text(name).lines().map(str::to_owned).collect::<Vec<_>>();
    let address = cluster.fleet.inventory.setting(host, &["ip"]).ok().flatten().or(lines("source").pop());
    let kubelet = Version::find(text("kubelet"));
    let docker = match (text("docker-program"), text("docker-process")) {
        _ if !kubelet.is_some_and(Version::has_dockershim) => Docker::Unusable,
        ("", "") => Docker::Unusable,
        (_, "") => Docker::Stopped,
        _ => Docker::Running,
    };
    let runtimes = usable_runtimes(lines("runtimes"), docker, donor_runtime);
    Ok(PreflightFacts {
        kubeadm: Version::find(text("kubeadm")),
        kubelet,
        has_kubelet_unit: text("kubelet-unit") == "LoadState=loaded",
        is_kubelet_masked: text("kubelet-unit") == "LoadState=masked",
        runtimes,
        runs_docker: !text("docker-process").is_empty(),
        listening: text("ports").lines().filter_map(|port| u16::from_str_radix(port, 16).ok()).collect(),
        swaps: !text("swap").is_empty(),
        has_address: address.as_ref().is_some_and(|address| facts.addresses.contains(address)),
        address,
        free_bytes: text("free-kib").parse::<i64>().ok().map(|kib| kib.saturating_mul(1024)),
        clock_skew: facts.clock_offset - donor.clock_offset,
        leftovers: facts
            .leftovers
            .iter()
            .filter(|path| !shared.contains_key(*path) && !PROXY_MANIFESTS.contains(&path.as_str()))
            .cloned()
            .chain(lines("etcd-data"))
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect(),
    })
}
