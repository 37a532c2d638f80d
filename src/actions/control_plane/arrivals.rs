//! Where the others reach hosts that have joined, or that will.

use crate::actions::context::Reader;
use crate::actions::kubeadm::newcomer::Newcomer;
use crate::cluster::address::Address;
use crate::cluster::member_names::Names;
use crate::model::fault::Result;

/// Each as the lists of servers write it.
#[derive(Default)]
pub struct Arrivals {
    pub client_urls: Vec<String>,
    /// `NAME=URL`
    pub peers: Vec<String>,
    pub api_servers: Vec<String>,
}

impl Arrivals {
    /// `members` gives the members' names by host.
    pub async fn of(cx: &Reader<'_>, members: &Names, api_servers: &[String]) -> Result<Self> {
        let mut arrivals = Self::default();
        for (host, name) in members {
            let (client, peer_url) = match &cx.cluster.facts(host).await?.etcd {
                Some(etcd) => (etcd.client.clone(), etcd.peer_url.clone()),
                None => {
                    let (source, facts) = cx.cluster.source(&[]).await?;
                    let (model, host) = (facts.member(&source)?, Newcomer::look(cx, host, &[]).await?.reached_at);
                    let peer = Address { host: host.clone(), ..Address::parse(&model.peer_url)? };
                    (Address { host, port: model.client.port }, peer.url())
                }
            };
            arrivals.client_urls.push(client.url());
            arrivals.peers.push(format!("{name}={peer_url}"));
        }
        for host in api_servers {
            let newcomer = Newcomer::look(cx, host, &[]).await?;
            let own = cx.cluster.facts(host).await?.api.as_ref().map(|api| api.address.clone());
            let is_translated = newcomer.reached_at != newcomer.address;
            let expected = Address { host: newcomer.reached_at, port: newcomer.api_port };
            arrivals.api_servers.push(own.filter(|_| !is_translated).unwrap_or(expected).to_string());
        }
        Ok(arrivals)
    }
}
