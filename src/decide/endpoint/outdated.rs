//! What the ConfigMaps of a restored snapshot name that the cluster has given up since.

use k8s_openapi::api::core::v1::Node;

use crate::decide::node::identity::{Identity, MatchesHost};
use crate::formats::address::Address;
use crate::formats::nodes;

/// The snapshot's control-plane Nodes that are none of today's control-plane hosts.
pub fn former_nodes<'a>(snapshot: &'a [Node], hosts: &[Identity]) -> Vec<&'a Node> {
    let is_former = |node: &&Node| nodes::is_control_plane(node) && !hosts.iter().any(|host| host.is(*node));
    snapshot.iter().filter(is_former).collect()
}

/// The names and addresses of those Nodes.
pub fn addresses_of(former: &[&Node]) -> Vec<String> {
    former.iter().flat_map(|node| node.addresses().into_iter().chain([node.name().to_owned()])).collect()
}

/// The listed etcd servers that are on none of today's hosts. A name may be an alias, so only addresses count.
pub fn former_members(listed: &[Address], hosts: &[Identity]) -> Vec<String> {
    let is_former = |server: &&Address| {
        server.host.parse::<std::net::IpAddr>().is_ok()
            && !server.is_loopback()
            && !hosts.iter().any(|host| host.owns(&server.host))
    };
    listed.iter().filter(is_former).map(Address::to_string).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn node(name: &str, address: &str, role: &str) -> Node {
        serde_json::from_value(json!({
            "metadata": {"name": name, "labels": {format!("node-role.kubernetes.io/{role}"): ""}},
            "status": {"addresses": [{"type": "InternalIP", "address": address}]},
        }))
        .unwrap()
    }

    #[test]
    fn only_what_no_host_has_any_more_is_outdated() {
        let hosts = [Identity { addresses: ["10.0.0.2".to_owned()].into(), ..Identity::default() }];
        let snapshot = [
            node("cp1", "10.0.0.1", "control-plane"),
            node("cp2", "10.0.0.2", "control-plane"),
            node("w1", "10.0.0.3", "worker"),
        ];
        assert_eq!(addresses_of(&former_nodes(&snapshot, &hosts)), ["10.0.0.1", "cp1"]);

        let listed = ["10.0.0.1:2379", "10.0.0.2:2379", "127.0.0.1:2379", "etcd.example:2379"];
        assert_eq!(former_members(&listed.map(|text| Address::parse(text).unwrap()), &hosts), ["10.0.0.1:2379"]);
    }
}
