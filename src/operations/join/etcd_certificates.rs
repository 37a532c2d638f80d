//! A newcomer's certificates for etcd, under the names that Kubespray expects. A member issues them from the existing CA.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::joining_node::JoiningNode;
use crate::decide::node::identity::Identity;
use crate::formats::certificate;
use crate::formats::sections::from_base64;
use crate::layout::facts::etcd::EtcdFacts;
use crate::layout::facts::host::HostFacts;
use crate::layout::kubespray::etcd_service::{self, CA_KEY, NewMember};
use crate::model::fault::{Fault, Result};
use crate::model::shell::quote;
use crate::operations::context::{Reader, require};
use crate::transport::host::Command;

/// Kubespray's default.
const DAYS: &str = "36500";

/// A healthy member with the CA's key.
pub struct Issuer {
    pub host: String,
    pub facts: Arc<HostFacts>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CertificatePurpose {
    /// It also gets the CA's key, as it may one day be first in the group.
    Member,
    ApiServer,
}

impl Issuer {
    pub async fn find(cx: &Reader<'_>, replacing: &[String]) -> Result<Self> {
        for host in cx.cluster.staying(cx.cluster.membership().await?.healthy_hosts(), replacing) {
            let facts = cx.cluster.facts(&host).await?;
            let has_openssl = Command::script("command -v openssl", &[]);
            if facts.service().is_some_and(|service| service.has_ca_key)
                && cx.cluster.fleet.host(&host)?.probe(&has_openssl).await?.rc == 0
            {
                return Ok(Self { host, facts });
            }
        }
        Err(Fault::new(format!("no healthy etcd member has both openssl and the CA's key, {CA_KEY}"))
            .hint("put the key back beside ca.pem on a member, and install openssl there"))
    }

    pub fn member(&self) -> Result<&EtcdFacts> {
        self.facts.member(&self.host)
    }

    /// The names in its own certificate that are no host's, such as `etcd.kube-system.svc` and a load balancer's address.
    async fn shared_names(&self, cx: &Reader<'_>) -> Result<Vec<String>> {
        let path = self.member()?.flags.get("cert-file").unwrap_or_default();
        let pem = cx.cluster.fleet.host(&self.host)?.read(path).await?.unwrap_or_default();
        let inventory = &cx.cluster.fleet.inventory;
        let hosts: Vec<Identity> =
            inventory.hosts.keys().filter_map(|host| Identity::declared(inventory, host).ok()).collect();
        let mut names = certificate::alternative_names(&pem);
        names.retain(|name| {
            is_plain(name) && hosts.iter().all(|host| !host.names.contains(name) && !host.addresses.contains(name))
        });
        Ok(names)
    }

    /// A tar archive, which passes through memory only.
    pub async fn issue(
        &self,
        cx: &Reader<'_>,
        host: &str,
        joining: &JoiningNode,
        purpose: CertificatePurpose,
    ) -> Result<Vec<u8>> {
        let etcd = self.member()?;
        let (purposes, with_key) =
            if purpose == CertificatePurpose::Member { ("member admin", "yes") } else { ("node", "") };
        let variables = [
            ("host", host),
            ("names", &alternative_names(host, joining, &self.shared_names(cx).await?)?),
            ("purposes", purposes),
            ("with_key", with_key),
            ("ca", etcd.flags.get("trusted-ca-file").unwrap_or_default()),
            ("folder", etcd.certificate_dir()),
            ("days", DAYS),
        ];
        let issue = Command::script(include_str!("../../actions/kubespray/scripts/issue.sh"), &variables);
        let issued = cx.cluster.fleet.host(&self.host)?.probe(&issue).await?;
        // Its output holds keys, so no fault may quote it.
        let archive = from_base64(&issued.stdout);
        require(issued.rc == 0 && !archive.is_empty(), || {
            format!("openssl on {} cannot issue the certificates of {host}: {}", self.host, issued.stderr.trim())
        })
        .map(|()| archive)
    }

    /// Shell code that unpacks such an archive, given as a shell word. Files of the same names are kept aside.
    pub fn unpack(&self, archive: &str) -> Result<String> {
        let folder = quote(self.member()?.certificate_dir());
        Ok(format!(
            "mkdir -p {folder}; chmod 700 {folder}\n\
             tar -tf {archive} | while read -r name; do set_aside {folder}/\"$name\"; done\n\
             tar -C {folder} -xpf {archive}\n"
        ))
    }
}

/// Shell code that sets aside the certificates and keys in a folder whose names start so.
pub fn withdraw(folder: Option<&str>, start: &str) -> String {
    let set_aside = |folder| format!("for path in {}/{start}*.pem; do set_aside \"$path\"; done\n", quote(folder));
    folder.filter(|folder| !folder.is_empty()).map(set_aside).unwrap_or_default()
}

/// A name goes into file names and into openssl's configuration.
fn is_plain(word: &str) -> bool {
    word.parse::<std::net::IpAddr>().is_ok()
        || !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

pub fn alternative_names(host: &str, joining: &JoiningNode, shared: &[String]) -> Result<String> {
    let mut words = BTreeSet::from(["localhost", "127.0.0.1", "::1", host, &joining.address, &joining.reached_at]);
    words.extend(shared.iter().map(String::as_str));
    let entry = |word: &str| match word.parse::<std::net::IpAddr>() {
        Ok(address) => Ok(format!("IP:{address}")),
        Err(_) if is_plain(word) => Ok(format!("DNS:{word}")),
        Err(_) => Err(Fault::new(format!("`{word}` cannot be a name in the etcd certificates of {host}"))
            .hint("use only letters, digits, `.`, `_` and `-` in its name, `ip` and `access_ip`")),
    };
    Ok(words.into_iter().map(entry).collect::<Result<Vec<_>>>()?.join(","))
}

/// The donor's settings, made the newcomer's.
pub fn settings(issuer: &Issuer, host: &str, name: &str, joining: &JoiningNode) -> Result<String> {
    let new_member = NewMember { host, name, listens_on: &joining.address, reached_at: &joining.reached_at };
    etcd_service::adapted(&issuer.member()?.settings, &new_member).map_err(|fault| fault.within(&issuer.host))
}
