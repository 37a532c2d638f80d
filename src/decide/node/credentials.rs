//! The cluster's credentials and data that a host holds, and which of them may be deleted once it has left.

use std::collections::BTreeSet;
use std::path::Path;

use crate::formats::certificate::key_pins;
use crate::formats::sections::{Sections, from_base64};
use crate::layout::kubespray::ETCD_SSL_DIR;
use crate::layout::paths::{CALICO_DIR, CNI_DIR, KUBELET_DIR, KUBERNETES_DIR};

/// Whatever credential lies in these is the cluster's.
const CLUSTER_DIRECTORIES: [&str; 5] = [KUBERNETES_DIR, ETCD_SSL_DIR, CNI_DIR, CALICO_DIR, KUBELET_DIR];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Key,
    Token,
    /// The keys with which the API server encrypts Secrets.
    EncryptionConfig,
    /// With the number of its clusters, and of those that have this cluster's CA.
    Kubeconfig {
        clusters: usize,
        ours: usize,
    },
    /// The PKI beside a safety snapshot.
    Archive,
}

#[derive(Clone, Debug)]
pub struct Credential {
    pub path: String,
    /// Where it lay before a run set it aside; else its path.
    original_path: String,
    kind: Kind,
    pub sha256: String,
}

#[derive(Default)]
pub struct HeldSecrets {
    pub credentials: Vec<Credential>,
    /// The directories with copies of etcd's data.
    pub data: Vec<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Delete,
    /// With the reason. It is named for the operator.
    Keep(&'static str),
    /// It has nothing to do with this cluster.
    Ignore,
}

impl Credential {
    /// Whether nothing could replace it: certificates can be issued again, but not a CA, and not what decrypts the
    /// data.
    fn is_irreplaceable(&self) -> bool {
        let is_root_key = ["ca.key", "ca-key.pem", "/sa.key"].iter().any(|end| self.original_path.ends_with(end));
        self.kind == Kind::EncryptionConfig || self.kind == Kind::Key && is_root_key
    }

    /// `named` are the files that the control plane's flags name.
    /// `elsewhere` are the hashes of what the remaining hosts hold.
    pub fn verdict(&self, named: &[String], elsewhere: &BTreeSet<String>) -> Verdict {
        let is_in_cluster_directory =
            CLUSTER_DIRECTORIES.iter().any(|it| Path::new(&self.original_path).starts_with(it));
        let is_named = named.contains(&self.original_path);
        match self.kind {
            Kind::Archive if self.path.contains("/backups/") => Verdict::Delete,
            Kind::Kubeconfig { clusters, ours } if ours > 0 && ours < clusters => {
                Verdict::Keep("the kubeconfig also lists other clusters")
            }
            Kind::Kubeconfig { ours: 1.., .. } => Verdict::Delete,
            _ if !is_in_cluster_directory && !is_named => Verdict::Ignore,
            _ if self.is_irreplaceable() && !elsewhere.contains(&self.sha256) => {
                Verdict::Keep("no remaining host has a copy")
            }
            Kind::Key if !is_in_cluster_directory => Verdict::Keep("other services on the host may use it"),
            _ => Verdict::Delete,
        }
    }
}

/// The path below `aside/RUN/TASK`.
fn original_path(path: &str, state: &str) -> Option<String> {
    Some(format!("/{}", path.strip_prefix(state)?.strip_prefix("/aside/")?.splitn(3, '/').nth(2)?))
}

impl HeldSecrets {
    /// `ca` is the cluster's CA certificate.
    pub fn parse(sections: &Sections, ca: &str) -> Self {
        let pins = key_pins(ca);
        let is_ours = |line: &&str| {
            let pem = from_base64(line.rsplit([' ', '"', ':']).next().unwrap_or_default());
            key_pins(&String::from_utf8_lossy(&pem)).iter().any(|pin| pins.contains(pin))
        };
        let credential = |(heading, body): (&str, &str)| {
            let (kind, path) = heading.split_once(' ')?;
            let kind = match kind {
                "key" => Kind::Key,
                "encryption" => Kind::EncryptionConfig,
                "archive" => Kind::Archive,
                "kubeconfig" => Kind::Kubeconfig {
                    clusters: body.lines().filter(|line| line.starts_with("server")).count(),
                    ours: body.lines().skip(1).filter(is_ours).count(),
                },
                _ => Kind::Token,
            };
            let original_path = original_path(path, sections.text("state")).unwrap_or(path.to_owned());
            Some(Credential { path: path.to_owned(), original_path, kind, sha256: body.lines().next()?.to_owned() })
        };
        let mut credentials: Vec<Credential> = sections.iter().filter_map(credential).collect();
        credentials.sort_by(|one, other| one.path.cmp(&other.path));
        Self { credentials, data: sections.lines("data") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decide::node::credentials::Kind::*;
    use crate::decide::node::credentials::Verdict::*;

    #[test]
    fn only_what_is_the_clusters_and_can_be_spared_is_deleted() {
        let named = ["/srv/encryption.yaml", "/etc/ssl/private/wildcard.key"].map(str::to_owned);
        let only_copy = || Keep("no remaining host has a copy");
        let cases = [
            ("/etc/kubernetes/admin.conf.old", Kubeconfig { clusters: 1, ours: 1 }, "", Delete),
            ("/s/aside/r/t/etc/kubernetes/pki/ca.key", Key, "shared", Delete),
            ("/s/aside/r/t/etc/kubernetes/pki/ca.key", Key, "", only_copy()),
            ("/s/aside/r/t/etc/ssl/etcd/ssl/ca-key.pem", Key, "", only_copy()),
            ("/s/aside/r/t/etc/kubernetes/pki/apiserver.key", Key, "", Delete),
            ("/s/aside/r/t/etc/nginx/site.key", Key, "", Ignore),
            ("/s/backups/r/pki.tar", Archive, "", Delete),
            ("/root/id_rsa", Key, "", Ignore),
            ("/root/.kube/config", Kubeconfig { clusters: 1, ours: 1 }, "", Delete),
            (
                "/home/ops/.kube/config",
                Kubeconfig { clusters: 2, ours: 1 },
                "",
                Keep("the kubeconfig also lists other clusters"),
            ),
            ("/home/ops/.kube/config", Kubeconfig { clusters: 1, ours: 0 }, "", Ignore),
            ("/srv/encryption.yaml", EncryptionConfig, "shared", Delete),
            ("/srv/encryption.yaml", EncryptionConfig, "", only_copy()),
            ("/etc/ssl/private/wildcard.key", Key, "shared", Keep("other services on the host may use it")),
        ];
        for (path, kind, sha256, verdict) in cases {
            let original_path = original_path(path, "/s").unwrap_or(path.to_owned());
            let credential = Credential { path: path.to_owned(), original_path, kind, sha256: sha256.to_owned() };
            assert_eq!(credential.verdict(&named, &["shared".to_owned()].into()), verdict, "{path}");
        }
    }
}
