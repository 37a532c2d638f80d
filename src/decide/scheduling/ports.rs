//! Host ports. Only what pods declare counts, never what listens on the host.

use k8s_openapi::api::core::v1::{Pod, PodSpec};

use super::resources::is_sidecar;
use crate::formats::objects::qualified_name;

const ANY: &str = "0.0.0.0";

struct Port<'a> {
    number: i32,
    protocol: &'a str,
    address: &'a str,
}

/// The API server has already turned the container ports of a `hostNetwork` pod into host ports.
fn ports(pod: &PodSpec) -> impl Iterator<Item = Port<'_>> {
    let lasting = pod.init_containers.iter().flatten().filter(|container| is_sidecar(container)).chain(&pod.containers);
    lasting.flat_map(|container| container.ports.iter().flatten()).filter_map(|port| {
        Some(Port {
            number: port.host_port.filter(|number| *number > 0)?,
            protocol: port.protocol.as_deref().unwrap_or("TCP"),
            address: port.host_ip.as_deref().filter(|address| !address.is_empty()).unwrap_or(ANY),
        })
    })
}

pub fn refusals(pod: &PodSpec, residents: &[&Pod]) -> Vec<String> {
    let taken = |wanted: Port<'_>| {
        let clashes = |held: Port<'_>| {
            (held.number, held.protocol) == (wanted.number, wanted.protocol)
                && (held.address == wanted.address || held.address == ANY || wanted.address == ANY)
        };
        let holder = residents.iter().find(|resident| ports(super::spec(resident)).any(clashes))?;
        Some(format!(
            "host port {}/{} is taken by {}",
            wanted.number,
            wanted.protocol,
            qualified_name(&holder.metadata)
        ))
    };
    ports(pod).filter_map(taken).collect()
}
