//! The cluster's credentials and data that a host holds, and which of them may be deleted once it has left.

use std::collections::BTreeSet;
use std::path::Path;

/// Whatever credential lies in these is the cluster's.
const CLUSTER_DIRECTORIES: [&str; 5] =
    ["/etc/kubernetes", "/etc/ssl/etcd", "/etc/cni", "/etc/calico", "/var/lib/kubelet"];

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
    pub original_path: String,
    pub kind: Kind,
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
    /// Whether nothing could replace it: certificates can be issued again, but not a CA, and not what decrypts the data.
    fn is_irreplaceable(&self) -> bool {
        let is_root_key = ["ca.key", "ca-key.pem", "/sa.key"].iter().any(|end| self.original_path.ends_with(end));
        self.kind == Kind::EncryptionConfig || self.kind == Kind::Key && is_root_key
    }

    /// `named` are the files that the control plane's flags name. `elsewhere` are the hashes of what the remaining hosts hold.
    pub fn verdict(&self, named: &[String], elsewhere: &BTreeSet<String>) -> Verdict {
        let is_in_cluster_directory =
            CLUSTER_DIRECTORIES.iter().any(|it| Path::new(&self.original_path).starts_with(it));
        let is_named = named.contains(&self.original_path);
        match self.kind {
            Kind::Archive if self.path.contains("/backups/") => Verdict::Delete,
            Kind::Kubeconfig { clusters, ours } if ours > 0 && ours < clusters => {
                Verdict::Keep("it names other clusters too")
            }
            Kind::Kubeconfig { ours: 1.., .. } => Verdict::Delete,
            _ if !is_in_cluster_directory && !is_named => Verdict::Ignore,
            _ if self.is_irreplaceable() && !elsewhere.contains(&self.sha256) => {
                Verdict::Keep("no remaining host has a copy")
            }
            Kind::Key if !is_in_cluster_directory => Verdict::Keep("other services of the host may use it"),
            _ => Verdict::Delete,
        }
    }
}

/// The path below `aside/RUN/TASK`.
pub fn original_path(path: &str, state: &str) -> Option<String> {
    Some(format!("/{}", path.strip_prefix(state)?.strip_prefix("/aside/")?.splitn(3, '/').nth(2)?))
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
            ("/home/ops/.kube/config", Kubeconfig { clusters: 2, ours: 1 }, "", Keep("it names other clusters too")),
            ("/home/ops/.kube/config", Kubeconfig { clusters: 1, ours: 0 }, "", Ignore),
            ("/srv/encryption.yaml", EncryptionConfig, "shared", Delete),
            ("/srv/encryption.yaml", EncryptionConfig, "", only_copy()),
            ("/etc/ssl/private/wildcard.key", Key, "shared", Keep("other services of the host may use it")),
        ];
        for (path, kind, sha256, verdict) in cases {
            let original_path = original_path(path, "/s").unwrap_or(path.to_owned());
            let credential = Credential { path: path.to_owned(), original_path, kind, sha256: sha256.to_owned() };
            assert_eq!(credential.verdict(&named, &["shared".to_owned()].into()), verdict, "{path}");
        }
    }
}
