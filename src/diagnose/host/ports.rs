//! Ports on which a host listens, and that another host cannot reach.

use std::collections::BTreeMap;

use indexmap::IndexSet;

use crate::decide::health::ports::{Connection, Service};
use crate::diagnose::{Condition, Finding};
use crate::model::text;

pub fn check(closed: &[Connection]) -> Vec<Finding> {
    let mut by_service = BTreeMap::<Service, Vec<&Connection>>::new();
    for connection in closed {
        by_service.entry(connection.service).or_default().push(connection);
    }
    by_service.into_iter().map(|(service, connections)| finding(service, &connections)).collect()
}

fn finding(service: Service, connections: &[&Connection]) -> Finding {
    let (name, harm) = match service {
        Service::EtcdPeer => ("etcd's peer port", "The members cannot replicate over these paths."),
        Service::EtcdClient => ("etcd's client port", "These API servers cannot use those members."),
        Service::Kubelet => ("kubelet's port", "`kubectl logs` and `kubectl exec` fail over these paths."),
    };
    let paths: Vec<String> =
        connections.iter().map(|it| format!("from {} to {} ({})", it.from, it.to, it.address)).collect();
    let evidence = format!("{name} is listening, but cannot be reached {}.\n{harm}", text::list(&paths));
    let port = connections.first().map(|it| it.address.port).unwrap_or_default();
    let advice = format!("allow TCP port {port} between those hosts; check both hosts' firewalls, and the network's");
    let hosts: IndexSet<_> = connections.iter().map(|it| it.to.clone()).collect();
    Finding { hosts: Vec::from_iter(hosts), ..Finding::advise(Condition::PortClosed, evidence, advice) }
}
