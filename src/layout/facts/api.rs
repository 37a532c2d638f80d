//! How one host runs its API server.

use crate::formats::address::Address;
use crate::formats::certificate::Credentials;
use crate::formats::flags::Flags;

#[derive(Clone)]
pub struct ApiFacts {
    pub address: Address,
    pub image: String,
    pub flags: Flags,
    pub manifest: String,
    pub credentials: Credentials,
}

impl ApiFacts {
    pub fn etcd_servers(&self) -> Vec<Address> {
        self.flags
            .get("etcd-servers")
            .unwrap_or_default()
            .split(',')
            .filter_map(|url| Address::parse(url).ok())
            .collect()
    }

    /// A stacked member whose manifest is lost still has its API server pointing at its own host.
    pub fn has_external_etcd(&self) -> bool {
        let servers = self.etcd_servers();
        !servers.is_empty() && servers.iter().all(|server| !server.is_loopback() && server.host != self.address.host)
    }
}
