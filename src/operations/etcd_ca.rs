//! The CA of an external etcd that kubeadm has set up. Usually only one host has its key.

use serde_json::json;

use super::context::Reader;
use crate::decide::ca;
use crate::formats::version::Version;
use crate::layout::facts::etcd::EtcdFacts;
use crate::layout::kubeadm::api_version::KubeadmApiVersion;
use crate::layout::paths::KUBEADM_PKI;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::shell::{Script, one_liner, script};

/// A member's certificates, by their paths in the PKI directory.
pub const MEMBER_CERTIFICATES: [&str; 3] = ["etcd/server", "etcd/peer", "etcd/healthcheck-client"];
pub const API_SERVER_CERTIFICATE: &str = "apiserver-etcd-client";
/// In memory. Only one run at a time changes a host.
const WORK_DIR: &str = "/run/runbook-etcd-pki";

pub struct EtcdCa {
    /// The host that has the key.
    pub host: HostName,
    pub key_path: String,
    certificate: String,
    key: String,
}

/// Who a new certificate is for. A renewed one keeps its names.
#[derive(Default)]
pub struct Subject {
    pub name: Option<String>,
    pub address: Option<String>,
    pub other_names: Vec<String>,
}

impl EtcdCa {
    /// The CA that this certificate is of. It needs no running etcd.
    pub async fn find(cx: &Reader<'_>, certificate: &str, leaving: &[HostName]) -> Result<Self> {
        let mut hosts = cx.cluster.reachable(cx.cluster.control_hosts()).await;
        hosts.sort_by_key(|(host, _)| leaving.contains(host));
        for (host, facts) in hosts {
            let is_keeper = |etcd: &&EtcdFacts| etcd.has_ca_key && etcd.credentials.ca.trim() == certificate.trim();
            let Some(etcd) = facts.standalone_member().filter(is_keeper) else { continue };
            let key_path = etcd.ca_key_path();
            if let Some(key) = cx.cluster.fleet.host(&host)?.read(&key_path).await? {
                ca::require_key(&host, &key_path, &key, certificate)?;
                return Ok(Self { host, key_path, certificate: certificate.to_owned(), key });
            }
        }
        let path = format!("{KUBEADM_PKI}/etcd/ca.key");
        Err(Fault::new(format!("no reachable etcd host has the key of etcd's CA, {path}")).hint(format!(
            "put it on one of them; this takes it from a backup that etcd-backup made: tar -xOf BACKUP/etcd-files.tar \
             {} | ssh HOST sudo install -m 600 /dev/stdin {path}",
            &path[1..]
        )))
    }

    /// The script that installs the key on a host.
    pub fn install_key(&self) -> Script {
        one_liner!(r#"printenv RUNBOOK_ETCD_CA_KEY | put_file "$FILE" 600"#, FILE = self.key_path)
            .env("RUNBOOK_ETCD_CA_KEY", self.key.trim_end())
    }

    /// The script with which the host's own kubeadm makes or renews these certificates. The key stays in memory.
    pub async fn issue(&self, cx: &Reader<'_>, host: &HostName, names: &[&str], subject: &Subject) -> Result<Script> {
        let printed = cx.cluster.fleet.host(host)?.inspect(one_liner!("kubeadm version -o short")).await?;
        let printed = printed.ok(&format!("{host}: kubeadm version"))?;
        let version = Version::find(&printed).ok_or_else(|| Fault::new(format!("{host} has no working kubeadm")))?;
        let api_version = KubeadmApiVersion::of(version).api_version();
        // Given these, kubeadm asks neither the network nor the runtime.
        let own = json!({
            "apiVersion": api_version,
            "kind": "InitConfiguration",
            "localAPIEndpoint": {"advertiseAddress": subject.address.as_deref().unwrap_or("192.0.2.1")},
            "nodeRegistration": {"name": subject.name, "criSocket": "unix:///run/unused.sock"},
        });
        let cluster = json!({
            "apiVersion": api_version,
            "kind": "ClusterConfiguration",
            "kubernetesVersion": version.to_string(),
            "certificatesDir": WORK_DIR,
            "etcd": {"local": {"serverCertSANs": subject.other_names, "peerCertSANs": subject.other_names}},
        });
        let script = script!(
            "scripts/issue-etcd-certificates.sh",
            NAMES = names.join(" "),
            WORK = WORK_DIR,
            CA = self.certificate,
            CONFIG = format!("---\n{own}\n---\n{cluster}\n")
        );
        Ok(script.env("RUNBOOK_ETCD_CA_KEY", self.key.trim_end()))
    }
}
