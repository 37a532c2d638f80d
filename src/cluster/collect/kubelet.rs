//! Reads the state of a host's kubelet.

use crate::cluster::Cluster;
use crate::cluster::sections::read_sections;
use crate::decide::node::kubelet::{ClientCertificate, Kubelet, KubeletState};
use crate::formats::certificate;
use crate::formats::flags::Flags;
use crate::layout::paths::{self, KUBECONFIG};
use crate::model::fault::Result;

pub async fn read(cluster: &Cluster, host: &str) -> Result<Kubelet> {
    let facts = cluster.facts(host).await?;
    let flags = Flags::of_command(&facts.kubelet_command);
    let variables = [
        ("runtime", facts.runtime_socket()),
        ("config", flags.get("config").unwrap_or_default()),
        ("required_kubeconfig", flags.get("kubeconfig").unwrap_or_default()),
        ("kubeconfig", flags.get("kubeconfig").unwrap_or(KUBECONFIG)),
    ];
    let script = [paths::FUNCTIONS, include_str!("../scripts/kubelet.sh")].concat();
    let sections = read_sections(&*cluster.fleet.host(host)?, &script, &variables).await?;
    let text = |name: &str| sections.get(name).map_or("", |text| text.trim());
    let unit_has = |line: &str| text("unit").lines().any(|other| other == line);
    let state = if sections.contains_key("up") {
        KubeletState::Up
    } else if !unit_has("LoadState=loaded") {
        KubeletState::NoUnit
    } else if unit_has("ActiveState=inactive") || unit_has("ActiveState=failed") {
        KubeletState::Stopped
    } else {
        KubeletState::NotUp
    };
    let path = text("certificate-path").to_owned();
    let has_expired = |pem: &str| certificate::expiry(pem).is_some_and(|end| end.as_second() as f64 <= facts.clock());
    let certificate = match sections.get("certificate") {
        None if !path.is_empty() => ClientCertificate::Missing { path },
        Some(pem) if has_expired(pem) => ClientCertificate::Expired { path },
        _ => ClientCertificate::Usable,
    };
    Ok(Kubelet {
        state,
        certificate,
        can_bootstrap: sections.contains_key("bootstrap"),
        missing_files: text("missing").lines().map(str::to_owned).collect(),
        runtime_is_down: sections.contains_key("runtime-down"),
        runtime_is_enabled: sections.contains_key("runtime-enabled"),
        last_error: text("error").to_owned(),
    })
}
