//! `kubeadm.remove_credentials`

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Action, Scope};
use crate::cluster::collect::{credentials, manifests};
use crate::decide::node::credentials::Verdict;
use crate::decide::node::revocation;
use crate::decide::node::roles::NodeRoles;
use crate::model::fault::{FaultKind, Result};
use crate::model::impact::Impact;
use crate::model::name::HostName;
use crate::model::shell::{quote, quote_all};
use crate::model::text;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer, require};
use crate::operations::output::{Finding, Output};
use crate::shell::one_liner;

/// Deletes the cluster's keys and kubeconfigs, and runs' backups of them, from a host that has been reset. It keeps a
/// CA or encryption key that no remaining host has. For copies of etcd's data, it only prints the command to delete
/// them. For an unreachable host, it lists the credentials that stay valid.
#[derive(Deserialize, JsonSchema)]
pub struct RemoveCredentials {
    /// The removed host.
    host: HostName,
    /// It was a worker, and so never had the CAs' keys.
    #[serde(default)]
    was_worker: bool,
}

#[derive(Default)]
struct Found {
    to_delete: Vec<String>,
    follow_ups: Vec<String>,
}

impl RemoveCredentials {
    async fn unreachable(&self, cx: &Reader<'_>) -> Result<Output> {
        let host = &self.host;
        let membership = cx.cluster.membership().await?;
        let roles = match self.was_worker {
            true => NodeRoles::WORKER,
            false => NodeRoles::of(host, None, &membership, &cx.cluster.fleet.inventory),
        };
        let output = Output::new(format!("{host} is unreachable, so nothing is deleted there"));
        Ok(output.leaving([revocation::advice(host, roles, membership.topology)]))
    }

    async fn find(&self, cx: &Reader<'_>) -> Result<Found> {
        let host = &self.host;
        let (donor, facts) = cx.cluster.donor(std::slice::from_ref(host)).await?;
        let shared = manifests::shared_files(cx.cluster, &donor, &manifests::read(cx.cluster, &donor).await?).await?;
        let named: Vec<String> = shared.hashes.into_keys().collect();
        let mut elsewhere = BTreeSet::new();
        let membership = cx.cluster.membership().await?;
        for other in BTreeSet::from_iter(membership.healthy_hosts().into_iter().chain(membership.api_hosts)) {
            elsewhere.extend(
                credentials::read(cx.cluster, &other, &facts.ca, &named)
                    .await?
                    .credentials
                    .into_iter()
                    .map(|it| it.sha256),
            );
        }
        let held = credentials::read(cx.cluster, host, &facts.ca, &named).await?;
        let mut found = Found::default();
        for credential in held.credentials {
            match credential.verdict(&named, &elsewhere) {
                Verdict::Delete => found.to_delete.push(credential.path),
                Verdict::Keep(why) => found.follow_ups.push(format!(
                    "A credential was left on {host}, because {why}. When you no longer need it, run on {host}:\n  \
                     sudo rm {}",
                    quote(&credential.path)
                )),
                Verdict::Ignore => {}
            }
        }
        if !held.data.is_empty() {
            found.follow_ups.push(format!(
                "{host} still has copies of etcd's data, which contain the Secrets. When you no longer need them, run \
                 on {host}:\n  sudo rm -r {}",
                quote_all(&held.data)
            ));
        }
        Ok(found)
    }
}

impl Action for RemoveCredentials {
    const NAME: &str = "kubeadm.remove_credentials";
    const SCOPE: Scope = Scope::Cluster;
    const EFFECT: Effect = Effect::Irreversible;
    const IMPACT: Impact = Impact::None;
    type Outputs = ();
    type Memo = ();

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<()>> {
        let host = &self.host;
        match cx.cluster.facts(host).await {
            Err(fault) if fault.kind == FaultKind::Unreachable => Ok(Finding::Settled(self.unreachable(cx).await?)),
            Err(fault) => Err(fault),
            Ok(_) if cx.cluster.is_foreign(host).await? => {
                Ok(Finding::settled(format!("{host} belongs to another cluster")))
            }
            Ok(_) => {
                Ok(Finding::Needed(Change::new(format!("delete the cluster's keys and kubeconfigs from {host}")), ()))
            }
        }
    }

    async fn apply(&self, cx: &Writer<'_>, (): &()) -> Result<Output> {
        let host = &self.host;
        cx.cluster.forget(host).await;
        let facts = match cx.cluster.facts(host).await {
            Err(fault) if fault.kind == FaultKind::Unreachable => return self.unreachable(cx).await,
            facts => facts?,
        };
        require(facts.is_blank(), || format!("{host} has not been reset: it has {}", text::list(&facts.leftovers)))
            .map_err(|fault| fault.hint("reset it first, with `kubeadm.reset`"))?;
        let to_delete = self.find(cx).await?.to_delete;
        let list: String = to_delete.iter().map(|path| format!("{path}\0")).collect();
        let said = cx
            .cluster
            .fleet
            .host(host)?
            .upload(cx.permit, one_liner!("xargs -0r rm -f --"), list.as_bytes())
            .await?
            .stdout;
        let left = self.find(cx).await?;
        require(left.to_delete.is_empty(), || {
            format!("{host} still has {}: {}", text::list(&left.to_delete), said.trim())
        })
        .map_err(|fault| fault.hint("delete those files by hand, then resume"))?;
        Ok(Output::new(format!("deleted {} from {host}", text::count(to_delete.len(), "credential file")))
            .leaving(left.follow_ups))
    }
}
