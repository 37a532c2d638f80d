//! A joining node's certificates for etcd, under the names that Kubespray expects.
//! A member issues them from the existing CA.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::joining_node::JoiningNode;
use super::staging_dir::StagingDir;
use crate::decide::ca;
use crate::decide::node::identity::Identity;
use crate::formats::certificate;
use crate::formats::host_file::HostFile;
use crate::layout::facts::etcd::EtcdFacts;
use crate::layout::facts::host::HostFacts;
use crate::layout::kubespray::etcd_service::{self, CA_KEY, CERTIFICATE_DAYS, NewMember};
use crate::model::Value;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::operations::context::{Reader, Writer};
use crate::shell::{Script, one_liner, script};

/// A healthy member with the CA's key.
pub struct Issuer {
    pub host: HostName,
    pub facts: Arc<HostFacts>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CertificatePurpose {
    /// It also gets the CA's key, as it may one day be first in the group.
    Member,
    ApiServer,
}

impl Issuer {
    pub async fn find(cx: &Reader<'_>, replacing: &[HostName]) -> Result<Self> {
        for host in cx.cluster.staying(cx.cluster.membership().await?.healthy_hosts(), replacing) {
            let facts = cx.cluster.facts(&host).await?;
            let has_openssl = one_liner!("has_command openssl");
            let machine = cx.cluster.fleet.host(&host)?;
            if let Some(etcd) = facts.service_member().filter(|etcd| etcd.has_ca_key)
                && machine.inspect(has_openssl).await?.rc == 0
            {
                let path = etcd.ca_key_path();
                ca::require_key(&host, &path, &machine.read(&path).await?.unwrap_or_default(), &etcd.credentials.ca)?;
                return Ok(Self { host, facts });
            }
        }
        Err(Fault::new(format!("no healthy etcd member has both openssl and the CA's key, {CA_KEY}"))
            .hint("put the key back beside ca.pem on a member, and install openssl there"))
    }

    pub fn member(&self) -> Result<&EtcdFacts> {
        self.facts.member(&self.host)
    }

    /// The files pass through memory only.
    async fn issue(
        &self,
        cx: &Reader<'_>,
        host: &HostName,
        joining: &JoiningNode,
        purpose: CertificatePurpose,
    ) -> Result<Vec<HostFile>> {
        let etcd = self.member()?;
        let purposes = match purpose {
            CertificatePurpose::Member => "member admin",
            CertificatePurpose::ApiServer => "node",
        };
        let script = script!(
            "scripts/issue-certificates.sh",
            NEW_HOST = host,
            NAMES = alternative_names(host, joining, &shared_names(cx, &self.host, etcd).await?)?,
            PURPOSES = purposes,
            WITH_CA_KEY = purpose == CertificatePurpose::Member,
            CA = etcd.flags.get("trusted-ca-file"),
            CA_KEY = format!("{}/{CA_KEY}", etcd.certificate_dir()),
            DAYS = CERTIFICATE_DAYS
        );
        let issued = cx.cluster.fleet.host(&self.host)?.inspect(script).await?;
        // Its output holds keys, so no fault may quote it.
        HostFile::parse_all(&issued.stdout).filter(|files| issued.rc == 0 && !files.is_empty()).ok_or_else(|| {
            let cause = issued.stderr.trim();
            Fault::new(format!("openssl on {} cannot issue the certificates of {host}: {cause}", self.host))
        })
    }

    /// Issues and sends the certificates of the step's host, and gives the script that puts them in place.
    /// Files of the same names are set aside.
    pub async fn send(&self, cx: &Writer<'_>, joining: &JoiningNode, purpose: CertificatePurpose) -> Result<Script> {
        let directory = self.member()?.certificate_dir();
        let mut install = one_liner!(r#"mkdir -p "$DIRECTORY"; chmod 700 "$DIRECTORY""#, DIRECTORY = directory);
        for (at, file) in self.issue(cx, &cx.host()?.name, joining, purpose).await?.iter().enumerate() {
            let path = format!("{directory}/{}", file.path.file_name().unwrap_or_default().to_string_lossy());
            let place = StagingDir::send_copy(cx, &format!("certificate-{at}"), file, &path).await?;
            install = install.then(one_liner!(r#"set_aside "$FILE""#, FILE = path)).then(place);
        }
        Ok(install)
    }
}

/// The names in a member's certificate that are no host's, such as `etcd.kube-system.svc` and a load balancer's
/// address.
pub async fn shared_names(cx: &Reader<'_>, host: &HostName, member: &EtcdFacts) -> Result<Vec<String>> {
    let path = member.flags.get("cert-file").unwrap_or_default();
    let pem = cx.cluster.fleet.host(host)?.read(path).await?.unwrap_or_default();
    let inventory = &cx.cluster.fleet.inventory;
    let hosts: Vec<Identity> =
        inventory.hosts.keys().filter_map(|host| Identity::declared(inventory, &HostName::new(host)).ok()).collect();
    let mut names = certificate::alternative_names(&pem);
    names.retain(|name| {
        is_plain(name) && hosts.iter().all(|host| !host.names.contains(name) && !host.addresses.contains(name))
    });
    Ok(names)
}

/// kubeadm's configuration names the first node's certificate for all, so Kubespray links that to each host's own.
pub fn link_configured(config: &Value, host: &HostName) -> Script {
    let link = |named: &str| {
        let own = etcd_service::certificate_for(named, host)?;
        Some(one_liner!(r#"[ -e "$LINK" ] || ln -sf "$TARGET" "$LINK""#, LINK = named, TARGET = own))
    };
    ["certFile", "keyFile"].iter().filter_map(|key| link(config["etcd"]["external"][key].as_str()?)).collect()
}

/// The script that sets aside the certificates and keys in a directory whose names start so.
pub fn set_aside(directory: Option<&str>, prefix: &str) -> Script {
    match directory.filter(|directory| !directory.is_empty()) {
        Some(directory) => {
            one_liner!(
                r#"for path in "$DIRECTORY/$PREFIX"*.pem; do set_aside "$path"; done"#,
                DIRECTORY = directory,
                PREFIX = prefix
            )
        }
        None => Script::default(),
    }
}

/// A name goes into file names and into openssl's configuration.
fn is_plain(word: &str) -> bool {
    word.parse::<std::net::IpAddr>().is_ok()
        || !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

pub fn alternative_names(host: &HostName, joining: &JoiningNode, shared: &[String]) -> Result<String> {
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

/// The donor's settings, made the joining node's.
pub fn settings(issuer: &Issuer, host: &HostName, name: &str, joining: &JoiningNode) -> Result<String> {
    let new_member = NewMember { host, name, listens_on: &joining.address, reached_at: &joining.reached_at };
    etcd_service::adapted(&issuer.member()?.settings, &new_member).map_err(|fault| fault.within(&issuer.host))
}
