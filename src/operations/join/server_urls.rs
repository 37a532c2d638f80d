//! Where the others reach hosts that have joined, or that will.

use super::joining_node::JoiningNode;
use crate::formats::address::Address;
use crate::layout::kubespray::member_names::Names;
use crate::model::fault::Result;
use crate::model::name::HostName;
use crate::operations::context::Reader;

/// Each as the lists of servers write it.
#[derive(Default)]
pub struct NewServerUrls {
    pub client_urls: Vec<String>,
    /// `NAME=URL`
    pub peers: Vec<String>,
    pub api_servers: Vec<String>,
}

impl NewServerUrls {
    /// `members` gives the members' names by host.
    pub async fn of(cx: &Reader<'_>, members: &Names, api_servers: &[HostName]) -> Result<Self> {
        let mut urls = Self::default();
        for (host, name) in members {
            let (client, peer_url) = match &cx.cluster.facts(host).await?.etcd {
                Some(etcd) => (etcd.client.clone(), etcd.peer_url.clone()),
                None => {
                    let (source, facts) = cx.cluster.source(&[]).await?;
                    let model = facts.member(&source)?;
                    let host = JoiningNode::look(cx, host, &[]).await?.reached_at;
                    let peer = Address { host: host.clone(), ..Address::parse(&model.peer_url)? };
                    (Address { host, port: model.client.port }, peer.url())
                }
            };
            urls.client_urls.push(client.url());
            urls.peers.push(format!("{name}={peer_url}"));
        }
        for host in api_servers {
            let own = cx.cluster.facts(host).await?.api.as_ref().map(|api| api.address.clone());
            let access_ip = cx.cluster.fleet.inventory.setting(host, &["access_ip"]).ok().flatten();
            let address = match own {
                Some(own) => Address { host: access_ip.unwrap_or(own.host), port: own.port },
                None => {
                    let joining = JoiningNode::look(cx, host, &[]).await?;
                    Address { host: joining.reached_at, port: joining.api_port }
                }
            };
            urls.api_servers.push(address.to_string());
        }
        Ok(urls)
    }
}
