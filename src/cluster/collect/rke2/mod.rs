//! Reads the machines of an RKE2 cluster.

pub mod cluster_agent;

use futures::future::join_all;
use k8s_openapi::api::core::v1::Secret;

use super::installations;
use crate::cluster::Cluster;
use crate::cluster::clock::local_clock;
use crate::decide::rke2::Rke2;
use crate::decide::rke2::machine::{Machine, Registration};
use crate::decide::rke2::rancher::Answer;
use crate::formats::address::Address;
use crate::layout::distribution::{Distribution, Installation};
use crate::layout::rke2::{machine_script, password, rancher_script};
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::transport::host::Host;

/// Looks at every machine afresh, with the API up or down.
pub async fn read(cluster: &Cluster) -> Rke2 {
    let installations = installations::read(cluster, cluster.hosts(), std::time::Duration::MAX).await;
    let known = installations.require_known();
    let look = async |(host, installation): (HostName, Result<Option<Installation>>)| {
        let read = async {
            let Some(installation) = installation? else { return Ok(None) };
            match installation.distribution {
                Distribution::Rke2 | Distribution::RancherAgent => {
                    known.clone()?;
                    read_machine(cluster, &host).await.map(Some)
                }
                Distribution::K3s => Err(installation.refusal(&host)),
                _ => Ok(None),
            }
        };
        (read.await.transpose(), host)
    };
    let through_api = async {
        match cluster.nodes().await {
            Ok(nodes) => (Ok(nodes), cluster_agent::read(cluster).await),
            Err(fault) => (Err(fault.clone()), Err(fault)),
        }
    };
    let (seen, (nodes, agent)) = futures::join!(join_all(installations.hosts.into_iter().map(look)), through_api);
    let (machines, unseen, passwords) = Default::default();
    let mut rke2 = Rke2 { machines, unseen, nodes, agent, agents_rancher: None, passwords };
    for (machine, host) in seen {
        match machine {
            Some(Ok(machine)) => drop(rke2.machines.insert(host, machine)),
            Some(Err(fault)) => drop(rke2.unseen.insert(host, fault)),
            None => {}
        }
    }
    let waiting = rke2.machines.iter().filter(|(_, machine)| !rke2.has_joined(machine));
    let closer = waiting.map(async |(host, machine)| {
        let reach =
            async |to: Address| (to.clone(), async { cluster.fleet.host(host)?.reach(&to.host, to.port).await }.await);
        let password = async { rke2.nodes.clone().and(takes_password(cluster, machine).await) };
        (host.clone(), futures::join!(join_all(rke2.ports_for(machine).into_iter().map(reach)), password))
    });
    let (closer, agents_rancher) = futures::join!(join_all(closer), ask_for_agent(cluster, &rke2));
    rke2.agents_rancher = agents_rancher;
    for (host, (ports, password)) in closer {
        rke2.machines.entry(host.clone()).and_modify(|machine| machine.ports = ports);
        rke2.passwords.insert(host, password);
    }
    rke2
}

pub async fn read_machine(cluster: &Cluster, host: &HostName) -> Result<Machine> {
    let host = cluster.fleet.host(host)?;
    let mut machine = Machine::parse(&host.sections(machine_script()).await?, local_clock());
    if let Some(registration) = &machine.registration {
        machine.answer = Some(ask(&host, registration).await);
    }
    Ok(machine)
}

pub async fn ask_for_agent(cluster: &Cluster, rke2: &Rke2) -> Option<(HostName, Result<Answer>)> {
    let url = rke2.agent.as_ref().ok()?.as_ref()?.server.as_ref()?;
    let (host, _) = rke2.machines.iter().find(|(_, machine)| machine.is_server())?;
    let registration = Registration { url: url.clone(), ..Registration::default() };
    Some((host.clone(), async { ask(&*cluster.fleet.host(host)?, &registration).await }.await))
}

pub async fn takes_password(cluster: &Cluster, machine: &Machine) -> Result<bool> {
    let secret = cluster.get::<Secret>(&password::secret_path(&machine.node_name)).await?;
    let Some(hash) = secret.and_then(|secret| secret.data?.remove("hash")) else { return Ok(true) };
    // With no file, RKE2 makes up a new password.
    let Some(own) = &machine.password else { return Ok(false) };
    password::matches(own, &String::from_utf8_lossy(&hash.0))
        .ok_or_else(|| Fault::new("the hash in the node password Secret has an unknown format"))
}

async fn ask(host: &Host, registration: &Registration) -> Result<Answer> {
    let Registration { url, ca, is_strict } = registration;
    Ok(Answer::parse(&host.sections(rancher_script(url, ca, *is_strict)).await?, local_clock()))
}
