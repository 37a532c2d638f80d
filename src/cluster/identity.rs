//! Looks a host's name up.

use std::net::IpAddr;
use std::time::Duration;

use crate::decide::node::identity::Identity;
use crate::formats::address::is_loopback;
use crate::model::fault::Result;
use crate::model::name::HostName;
use crate::transport::fleet::Fleet;
use crate::transport::ssh::route::Way;

impl Identity {
    /// The same, with the name that SSH dials looked up: a dead host cannot be asked for its address.
    pub async fn resolved(fleet: &Fleet, host: &HostName) -> Result<Self> {
        let mut identity = Self::declared(&fleet.inventory, host)?;
        let Some(route) = fleet.host(host)?.route().cloned() else { return Ok(identity) };
        if route.address.parse::<IpAddr>().is_err() {
            identity.names.extend(Some(route.address.to_lowercase()).filter(|name| !is_loopback(name)));
            // Behind a jump host, the name may mean another machine than it does here.
            if !matches!(route.way, Way::Direct { .. }) {
                return Ok(identity);
            }
        }
        let lookup = tokio::net::lookup_host((route.address.clone(), 0));
        if let Ok(Ok(found)) = tokio::time::timeout(Duration::from_secs(3), lookup).await {
            identity
                .addresses
                .extend(found.map(|socket| socket.ip().to_string()).filter(|address| !is_loopback(address)));
        }
        Ok(identity)
    }
}
