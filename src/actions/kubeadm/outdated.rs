//! Finds the servers that a restored snapshot names, and that have left the cluster since.

use crate::cluster::collect::endpoints;
use crate::decide::endpoint::outdated;
use crate::decide::endpoint::references::{Use, references};
use crate::decide::node::identity::MatchesHost;
use crate::formats::address::Address;
use crate::model::fault::Result;
use crate::model::shell::quote;
use crate::operations::context::Reader;

#[derive(Default)]
pub struct Outdated {
    /// The hosts, or `host:port` pairs, to replace.
    pub servers: Vec<String>,
    /// The client URLs of today's etcd hosts, if the snapshot lists others.
    pub client_urls: Vec<String>,
    pub follow_ups: Vec<String>,
}

impl Outdated {
    pub async fn find(cx: &Reader<'_>) -> Result<Self> {
        let cluster = cx.cluster;
        let hosts = cluster.control_hosts();
        let (identities, nodes, config, (_, donor)) = futures::try_join!(
            cluster.identities(&hosts),
            cluster.nodes(),
            cluster.configuration(),
            cluster.donor(&[])
        )?;
        let former = outdated::former_nodes(&nodes, &identities);
        let mut found = Self { servers: outdated::addresses_of(&former), ..Self::default() };
        for node in former {
            found.follow_ups.push(format!(
                "The restored data has the Node {}, which is none of the inventory's control-plane nodes. If it has left \
                 the cluster, run:\n  kubectl delete node {}",
                node.name(),
                quote(node.name())
            ));
        }

        // The nodes' own kubeconfigs are newer than the snapshot, unless they name only their own host.
        if donor.endpoint.as_ref().is_some_and(|server| !server.is_loopback()) {
            let endpoint = Address::parse(config["controlPlaneEndpoint"].as_str().unwrap_or_default());
            let named = references(String::new(), Vec::from_iter(endpoint), Use::Endpoint).collect();
            let witnesses = endpoints::witnesses(cluster).await;
            let silent = endpoints::silent_among(cluster, named, &Vec::from_iter(&witnesses)).await?;
            found.servers.extend(silent.iter().map(|reference| reference.address.to_string()));
        }

        let listed = config["etcd"]["external"]["endpoints"].as_array().into_iter().flatten();
        let listed: Vec<Address> = listed.filter_map(|url| Address::parse(url.as_str()?).ok()).collect();
        let former_members = outdated::former_members(&listed, &identities);
        if !former_members.is_empty() {
            let in_use = donor.api.iter().flat_map(|api| api.etcd_servers());
            found.client_urls = in_use.filter(|server| !server.is_loopback()).map(|server| server.url()).collect();
            found.servers.extend(former_members);
        }
        Ok(found)
    }
}
