//! The places where the cluster's settings name an API server or an etcd member.

use std::collections::BTreeMap;

use super::owner::Owner;
use crate::formats::address::Address;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Use {
    /// The one place that a client goes to.
    Endpoint,
    /// One of several in a list.
    Listed,
}

#[derive(Clone, Debug)]
pub struct Reference {
    pub place: String,
    pub address: Address,
    pub usage: Use,
}

#[derive(Default)]
pub struct Endpoints {
    /// Those that no host which would use them can connect to.
    pub silent: Vec<Reference>,
    /// For the host of each of those.
    pub owners: BTreeMap<String, Owner>,
    /// The one in kubeadm-config.
    pub endpoint: Option<Address>,
    pub has_foreign_ca: bool,
}

/// Loopback is never stale.
pub fn references(place: String, servers: Vec<Address>, usage: Use) -> impl Iterator<Item = Reference> {
    servers.into_iter().filter(|address| !address.is_loopback()).map(move |address| Reference {
        place: place.clone(),
        address,
        usage,
    })
}
