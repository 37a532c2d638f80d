//! `encryption.next_key`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::FLAG;
use crate::actions::{Query, Scope};
use crate::cluster::collect::files;
use crate::model::Value;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::operations::context::{Reader, require};
use crate::operations::output::Output;

/// Requires that the API servers have the same keys for encryption at rest, or none, and chooses the name of a new one.
#[derive(Deserialize, JsonSchema)]
pub struct NextKey {
    /// All control-plane nodes.
    hosts: Vec<HostName>,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// A name that no key has.
    name: String,
    /// What kubeadm-config needs, so that an upgrade keeps the encryption.
    patch: Value,
}

impl Query for NextKey {
    const NAME: &str = "encryption.next_key";
    const SCOPE: Scope = Scope::Cluster;
    type Outputs = Outputs;

    async fn read(&self, cx: &Reader<'_>) -> Result<Output<Outputs>> {
        let first = self.hosts.first().ok_or_else(|| Fault::new("no control-plane node is known"))?;
        let facts = cx.cluster.facts(first).await?;
        if facts.layout.is_kubespray() {
            return Err(Fault::new(
                "Kubespray's next run would write its own file with one key, and so lose the new key",
            )
            .hint(
                "to turn encryption on, set `kube_encrypt_secret_data: true` and run Kubespray's upgrade-cluster.yml; \
                       its key is `kube_encrypt_token`, which Kubespray cannot rotate",
            ));
        }
        let own = super::read(cx, first).await?;
        require(!own.config.uses_kms(), || format!("{} uses a KMS provider", own.path))
            .map_err(|fault| fault.hint("rotate the key in the KMS"))?;
        for host in &self.hosts {
            let other = super::read(cx, host).await?;
            require(other.config == own.config, || format!("{first} and {host} have different encryption keys"))
                .map_err(|fault| {
                    fault.hint(format!("give all nodes one {} that has the keys of both, and restart them", own.path))
                })?;
            // It may hold the only copy of a key that is still needed.
            let is_in_the_way =
                other.text.is_none() && files::missing(cx.cluster, host, [&other.path]).await?.is_empty();
            require(!is_in_the_way, || format!("{host} has {}, but its API server has no --{FLAG}", other.path))
                .map_err(|fault| {
                    fault.hint("if etcd holds data under its keys, add the flag; otherwise move it away")
                })?;
        }
        let name = own.config.unused_name();
        let summary = match own.config.writing_key("secrets", "") {
            Some(old) => format!("Secrets are encrypted with {old}; the new key is {name}"),
            None => format!("Secrets are stored in clear; the new key is {name}"),
        };
        // A file elsewhere needs a volume too, which is the operator's own to record.
        let is_mounted = own.path.starts_with(&format!("{}/", facts.layout.pki_dir));
        let patch = if is_mounted { json!({"apiServer": {"extraArgs": {FLAG: own.path}}}) } else { json!({}) };
        Ok(Output::new(summary).with(Outputs { name, patch }))
    }
}
