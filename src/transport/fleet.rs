//! The inventory's hosts, connected on first use.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::host::Host;
use super::kubeconfig::Kubeconfig;
use super::local::Workspace;
use super::ssh;
use super::ssh::route::{Route, Way};
use crate::inventory::Inventory;
use crate::model::fault::Result;
use crate::model::locked;
use crate::model::name::HostName;

pub struct Fleet {
    pub inventory: Arc<Inventory>,
    /// The way to the API where no host offers one.
    pub kubeconfig: Option<Kubeconfig>,
    pub ssh: Arc<ssh::Client>,
    /// Only a command that runs steps has one.
    pub workspace: Option<Workspace>,
    hosts: Mutex<HashMap<HostName, Arc<Host>>>,
    /// Kept apart, since they say nothing of the links to the cluster.
    local_hosts: Mutex<HashMap<HostName, Arc<Host>>>,
}

impl Fleet {
    pub fn new(inventory: Arc<Inventory>, options: ssh::Options, kubeconfig: Option<Kubeconfig>) -> Self {
        Self {
            inventory,
            kubeconfig,
            ssh: Arc::new(ssh::Client::new(options)),
            workspace: None,
            hosts: Mutex::default(),
            local_hosts: Mutex::default(),
        }
    }

    /// The host of a step, which may be this machine.
    pub fn step_host(&self, name: &HostName) -> Result<Arc<Host>> {
        let Some(workspace) = self.workspace.as_ref().filter(|_| self.inventory.is_local(name)) else {
            return self.host(name);
        };
        let mut hosts = locked(&self.local_hosts);
        if let Some(host) = hosts.get(name) {
            return Ok(host.clone());
        }
        let connection = self.inventory.local_connection(name)?;
        let host = Arc::new(Host::local(name.clone(), connection, workspace.clone(), self.ssh.clone()));
        hosts.insert(name.clone(), host.clone());
        Ok(host)
    }

    /// A host that is reached over SSH. This machine is never one.
    pub fn host(&self, name: &HostName) -> Result<Arc<Host>> {
        let mut hosts = locked(&self.hosts);
        if let Some(host) = hosts.get(name) {
            return Ok(host.clone());
        }
        let connection = self.inventory.connection(name)?;
        let route = self.ssh.route(&self.inventory, name, &connection)?;
        let host = Arc::new(Host::new(connection, route, self.ssh.clone()));
        hosts.insert(name.to_owned(), host.clone());
        Ok(host)
    }

    /// Whether some host is reached through a jump host of this name.
    pub fn jumps_through(&self, name: &str) -> bool {
        let before = |route: &Arc<Route>| if let Way::Jump(hop) = &route.way { Some(hop.clone()) } else { None };
        let hosts = self.inventory.hosts.keys().filter_map(|host| self.host(&HostName::new(host)).ok());
        hosts.flat_map(|host| std::iter::successors(host.route().and_then(before), before)).any(|hop| hop.name == name)
    }

    /// Lets the hosts that refused us be tried again. Those that did not answer stay given up.
    pub fn forget_refusals(&self) {
        self.ssh.forget_refusals();
        locked(&self.hosts).retain(|_, host| !host.has_refused());
    }

    /// How often links have been found broken so far.
    pub fn breaks(&self) -> usize {
        locked(&self.hosts).values().map(|host| host.breaks()).sum()
    }

    /// Whether links had been made, and none of them is left.
    pub fn is_cut_off(&self) -> bool {
        let links: Vec<bool> = locked(&self.hosts).values().filter_map(|host| host.link_is_open()).collect();
        !links.is_empty() && !links.contains(&true)
    }

    /// Whether a link has broken since `breaks` was read, or is silent now. If so, a failure proves nothing.
    pub async fn is_shaky(&self, breaks: usize) -> bool {
        let hosts: Vec<Arc<Host>> = locked(&self.hosts).values().cloned().collect();
        futures::future::join_all(hosts.iter().map(|host| host.is_unresponsive())).await.contains(&true)
            || self.breaks() != breaks
    }
}
