//! Reads RKE's nginx-proxy container on each host.

use std::collections::BTreeMap;

use futures::future::join_all;

use super::installations;
use crate::cluster::Cluster;
use crate::decide::node::identity::Identity;
use crate::decide::rke1::NginxProxy;
use crate::formats::address::{API_PORT, Reach};
use crate::formats::archive::first_file;
use crate::formats::executable::Processor;
use crate::formats::sections::from_base64;
use crate::layout::distribution::{Distribution, Installation};
use crate::layout::rke1::proxy_script;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::shell::Script;
use crate::transport::host::Host;

/// A script for the host's Docker, with the login's own rights: RKE asks for no more than access to the socket.
pub fn with_docker(cluster: &Cluster, host: &Host, script: Script) -> Result<Script> {
    let script = script.with_root(host.sudo_by_default());
    Ok(match cluster.fleet.inventory.setting(&host.name, &["docker_socket"])? {
        Some(socket) => script.env("DOCKER_HOST", format!("unix://{socket}")),
        None => script,
    })
}

pub async fn read_proxy(cluster: &Cluster, host: &Host) -> Result<NginxProxy> {
    let sections = host.sections(with_docker(cluster, host, proxy_script())?).await;
    let sections = sections.map_err(|fault| match fault.hint {
        None => fault.hint("check that Docker is running there and that this user may use it, or add -b"),
        Some(_) => fault,
    })?;

    let container =
        Some(sections.text("container")).filter(|json| !json.is_empty()).map(serde_json::from_str).transpose();
    let archived = |section: &str| first_file(&from_base64(sections.text(section)));
    Ok(NginxProxy {
        architecture: sections.text("architecture").to_owned(),
        is_listening: host.reach("127.0.0.1", API_PORT).await? == Reach::Open,
        container: container
            .map_err(|error| Fault::new(format!("{}: Docker's answer cannot be read: {error}", host.name)))?,
        confd: Processor::of_executable(&archived("confd")),
        log: sections.text("log").to_owned(),
        ca: sections.text("ca").to_owned()
            + String::from_utf8_lossy(&archived("kubelet-ca")).trim()
            + "\n"
            + cluster.fleet.kubeconfig.as_ref().map_or("", |kubeconfig| &kubeconfig.ca),
        has_node: None,
    })
}

/// Each host that runs the proxy, or should. Without cluster.yml, a host that cannot be asked may be one.
pub async fn read_proxies(cluster: &Cluster) -> BTreeMap<HostName, Result<NginxProxy>> {
    let inventory = &cluster.fleet.inventory;
    let look = async |(host, installation): (HostName, Result<Option<Installation>>)| {
        if inventory.is_rke && !inventory.should_run_rke_proxy(&host)
            || installation.as_ref().is_ok_and(|found| found.is_none_or(|it| it.distribution != Distribution::Rke1))
        {
            return None;
        }
        let proxy = async { installation.and(read_proxy(cluster, &*cluster.fleet.host(&host)?).await) }.await;
        (inventory.is_rke || !proxy.as_ref().is_ok_and(|proxy| proxy.container.is_none())).then_some((host, proxy))
    };
    let nodes = async { if cluster.fleet.kubeconfig.is_some() { cluster.nodes().await.ok() } else { None } };
    let installations = installations::read(cluster, cluster.hosts(), std::time::Duration::MAX).await;
    let (proxies, nodes) = futures::join!(join_all(installations.hosts.into_iter().map(look)), nodes);
    let with_node = |(host, proxy): (HostName, Result<NginxProxy>)| {
        let identity = Identity::declared(inventory, &host).ok();
        let has_node = nodes.as_ref().zip(identity).map(|(nodes, identity)| nodes.iter().any(|node| identity.is(node)));
        (host, proxy.map(|proxy| NginxProxy { has_node, ..proxy }))
    };
    proxies.into_iter().flatten().map(with_node).collect()
}
