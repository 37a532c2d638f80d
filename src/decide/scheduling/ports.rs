//! Host ports. Only what pods declare counts, never what listens on the host.

use k8s_openapi::api::core::v1::PodSpec;

use super::Resident;
use super::resources::is_sidecar;
use crate::formats::objects::qualified_name;

const ANY: &str = "0.0.0.0";

pub struct Port {
    number: i32,
    protocol: String,
    address: String,
}

/// The API server has already turned the container ports of a `hostNetwork` pod into host ports.
pub fn of(pod: &PodSpec) -> impl Iterator<Item = Port> {
    let lasting = pod.init_containers.iter().flatten().filter(|container| is_sidecar(container)).chain(&pod.containers);
    lasting.flat_map(|container| container.ports.iter().flatten()).filter_map(|port| {
        Some(Port {
            number: port.host_port.filter(|number| *number > 0)?,
            protocol: port.protocol.as_deref().unwrap_or("TCP").to_owned(),
            address: port.host_ip.as_deref().filter(|address| !address.is_empty()).unwrap_or(ANY).to_owned(),
        })
    })
}

pub fn refusals(pod: &PodSpec, residents: &[&Resident]) -> Vec<String> {
    let taken = |wanted: Port| {
        let clashes = |held: &Port| {
            (held.number, &held.protocol) == (wanted.number, &wanted.protocol)
                && (held.address == wanted.address || held.address == ANY || wanted.address == ANY)
        };
        let holder = residents.iter().find(|resident| resident.ports.iter().any(clashes))?;
        Some(format!(
            "host port {}/{} is taken by {}",
            wanted.number,
            wanted.protocol,
            qualified_name(&holder.metadata)
        ))
    };
    of(pod).filter_map(taken).collect()
}
