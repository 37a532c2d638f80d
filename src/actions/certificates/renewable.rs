//! `certificates.renewable`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{day, is_authority, is_etcds, is_kubelets};
use crate::actions::{Query, Scope};
use crate::cluster::collect::{certificates, kubelet};
use crate::decide::ca;
use crate::decide::node::kubelet::ClientCertificate;
use crate::decide::node::revocation::rotation_command;
use crate::formats::certificate;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::operations::context::{Reader, require};
use crate::operations::output::Output;
use crate::shell::one_liner;

const MOST_SECONDS_APART: f64 = 300.0;
const YEAR: f64 = 365.0 * 86400.0;

/// Requires that the control-plane nodes share an unexpired CA, have its key, and agree on the time. It lists each
/// host's expiry dates.
#[derive(Deserialize, JsonSchema)]
pub struct Renewable {}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// A control-plane node that can sign certificates.
    issuer: HostName,
    /// The reachable control-plane nodes.
    control_planes: Vec<HostName>,
    /// All reachable nodes.
    nodes: Vec<HostName>,
    /// The reachable hosts of an external etcd that kubeadm has set up.
    etcd_hosts: Vec<HostName>,
    /// Whether a control-plane certificate has expired.
    expired: bool,
}

impl Query for Renewable {
    const NAME: &str = "certificates.renewable";
    const SCOPE: Scope = Scope::Cluster;
    const IS_INTERNAL: bool = true;
    type Outputs = Outputs;

    async fn read(&self, cx: &Reader<'_>) -> Result<Output<Outputs>> {
        let mut hosts = cx.cluster.reachable(cx.cluster.hosts()).await;
        let mut silent = cx.cluster.hosts();
        silent.retain(|host| !hosts.iter().any(|(other, _)| other == host));
        let mut follow_ups: Vec<String> = silent
            .iter()
            .map(|host| {
                format!("Once {host} is reachable, run this again:\n  runbook apply renew-certificates -i INVENTORY")
            })
            .collect();
        hosts.retain(|(_, facts)| facts.has_joined() || facts.standalone_member().is_some());
        let etcd_hosts: Vec<HostName> =
            hosts.iter().filter(|(_, it)| it.standalone_member().is_some()).map(|(host, _)| host.clone()).collect();
        let control_planes: Vec<HostName> =
            hosts.iter().filter(|(_, it)| it.api.is_some()).map(|(host, _)| host.clone()).collect();
        let none = || Fault::new("no control-plane node is reachable").hint("check the inventory, and bring one back");
        let issuer = cx.cluster.facts(control_planes.first().ok_or_else(none)?).await?;
        let ca = cx.cluster.trusted_ca(&control_planes).await.unwrap_or_default();
        let mut faults = Vec::new();
        let mut lines = Vec::new();
        let mut expired = false;
        for (host, facts) in &hosts {
            let ends: Vec<_> = certificates::read(cx.cluster, host)
                .await?
                .into_iter()
                .map(|(path, pem)| (path, certificate::expiry(&pem)))
                .collect();
            let first =
                |is: &dyn Fn(&str) -> bool| ends.iter().filter(|(path, _)| is(path)).filter_map(|(_, end)| *end).min();
            let kinds = [
                ("control plane", first(&|it| !is_authority(it) && !is_kubelets(it))),
                ("kubelet", first(&is_kubelets)),
                ("CA", first(&is_authority)),
            ];
            expired |= kinds[0].1.is_some_and(|end| end.as_second() as f64 <= facts.clock());
            let is_missing =
                matches!(kubelet::read(cx.cluster, host).await?.certificate, ClientCertificate::Missing { .. });
            let told: Vec<_> = kinds
                .iter()
                .filter_map(|(kind, end)| match *kind {
                    "kubelet" if is_missing => Some("kubelet MISSING".to_owned()),
                    _ => end.map(|end| format!("{kind} {}", day(Some(end)))),
                })
                .collect();
            lines.push(format!("{host}: {}", told.join(", ")));
            for (path, end) in ends.iter().filter(|(path, _)| is_authority(path)) {
                match end.map_or(0.0, |end| end.as_second() as f64 - facts.clock()) {
                    ..=0.0 => {
                        faults.push(Fault::new(format!("the CA {path} on {host} expired on {}", day(*end))).hint(
                            "check that host's clock; if it is right, rotate the CA by hand, because kubeadm does not \
                             renew CAs",
                        ))
                    }
                    ..YEAR if is_etcds(path) && !facts.layout.topology.is_stacked() => {
                        follow_ups.push(format!("Replace the CA {path} by hand before {}", day(*end)))
                    }
                    ..YEAR if facts.api.is_some() => follow_ups.push(format!(
                        "Rotate the CA {path} before {}:\n  {}",
                        day(*end),
                        rotation_command(facts.layout.topology)
                    )),
                    _ => {}
                }
            }
            let is_ours = if facts.api.is_some() {
                ca::holds(facts, &ca)
            } else {
                facts.kubelet_ca.is_empty() || certificate::key_pins(&facts.kubelet_ca).contains(&ca)
            };
            if !is_ours {
                faults.push(
                    Fault::new(format!("{host} has a different CA from the cluster's"))
                        .hint("remove it from the inventory, or replace it"),
                );
            }
            let apart = (facts.clock_offset - issuer.clock_offset).abs();
            if apart > MOST_SECONDS_APART {
                faults.push(
                    Fault::new(format!("the clocks of {host} and {} are {apart:.0} s apart", control_planes[0]))
                        .hint("fix the wrong clock first: it may be the only problem"),
                );
            }
            let keys: Vec<String> = ends
                .iter()
                .filter(|(path, _)| facts.api.is_some() && is_authority(path))
                .filter(|(path, _)| etcd_hosts.is_empty() || !is_etcds(path))
                .map(|(path, _)| path.replace(".crt", ".key"))
                .collect();
            let look = one_liner!(r#"for key in $KEYS; do [ -s "$key" ] || echo "$key"; done"#, KEYS = keys.join(" "));
            let missing = cx.cluster.fleet.host(host)?.inspect(look).await?.stdout;
            faults.extend(
                require(missing.is_empty(), || format!("{host} does not have {}", missing.trim().replace('\n', ", ")))
                    .err()
                    .map(|it| it.hint("an external CA must renew these certificates itself")),
            );
        }
        Fault::all(faults)?;
        follow_ups.dedup();
        let nodes = hosts.into_iter().filter(|(_, facts)| facts.has_joined()).map(|(host, _)| host).collect();
        Ok(Output::new(format!("the certificates expire on:\n{}", lines.join("\n")))
            .with(Outputs { issuer: control_planes[0].clone(), control_planes, nodes, etcd_hosts, expired })
            .leaving(follow_ups))
    }
}
