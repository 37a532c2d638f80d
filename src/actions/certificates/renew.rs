//! `certificates.renew`

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{day, is_authority, is_etcds, is_kubelets};
use crate::actions::{Action, Reversible, Scope};
use crate::cluster::collect::certificates;
use crate::formats::certificate;
use crate::layout::facts::api::ApiFacts;
use crate::layout::paths::ADMIN_KUBECONFIG;
use crate::model::digest::sha256;
use crate::model::fault::Result;
use crate::model::impact::Impact;
use crate::model::text;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer, require};
use crate::operations::kubeadm_config;
use crate::operations::output::{Finding, Output};
use crate::shell::{one_liner, script};

/// Backs up a control-plane node's certificates and kubeconfigs, and renews them with kubeadm under the same CAs. It
/// restarts nothing.
#[derive(Deserialize, JsonSchema)]
pub struct Renew {}

async fn leaves(cx: &Reader<'_>) -> Result<BTreeMap<String, String>> {
    let mut all = certificates::read(cx.cluster, &cx.host()?.name).await?;
    all.retain(|path, _| !is_authority(path) && !is_kubelets(path));
    if cx.facts().await?.api.as_ref().is_some_and(ApiFacts::has_external_etcd) {
        all.retain(|path, _| !is_etcds(path));
    }
    Ok(all)
}

/// kubeadm makes new keys too.
fn paths(hashes: &BTreeMap<String, String>) -> String {
    let keys = hashes.keys().filter_map(|path| Some(format!("{}.key", path.strip_suffix(".crt")?)));
    hashes.keys().cloned().chain(keys).collect::<Vec<_>>().join(" ")
}

impl Action for Renew {
    const NAME: &str = "certificates.renew";
    const SCOPE: Scope = Scope::Node;
    const EFFECT: Effect = Effect::Reversible;
    const IMPACT: Impact = Impact::None;
    type Outputs = ();
    /// The hash of each old certificate.
    type Memo = BTreeMap<String, String>;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Self::Memo>> {
        let leaves = leaves(cx).await?;
        require(!leaves.is_empty(), || "this host has no control-plane certificates".to_owned())?;
        let lines =
            leaves.iter().map(|(path, pem)| format!("\n{path}, which expires on {}", day(certificate::expiry(pem))));
        let change = Change::new(format!("renew, with new keys:{}", lines.collect::<String>()));
        Ok(Finding::Needed(change, leaves.into_iter().map(|(path, pem)| (path, sha256(pem))).collect()))
    }

    async fn apply(&self, cx: &Writer<'_>, old: &Self::Memo) -> Result<Output> {
        let host = &cx.host()?.name;
        let config =
            kubeadm_config::for_host(cx, host, &kubeadm_config::of_cluster(cx, &*cx.cluster.facts(host).await?).await)
                .await?;

        cx.change("kubeadm certs renew", script!("scripts/renew.sh", PATHS = paths(old)).stdin(config)).await?;
        let new = leaves(cx).await?;
        // kubeadm passes over a certificate that it takes for somebody else's.
        let same: Vec<&String> =
            new.iter().filter(|(path, pem)| old.get(*path) == Some(&sha256(pem))).map(|(path, _)| path).collect();
        require(same.is_empty(), || format!("kubeadm has not renewed {}", text::list(&same)))
            .map_err(|fault| fault.hint(format!("run `kubeadm certs check-expiration` on {host}")))?;
        let end = day(new.values().filter_map(|pem| certificate::expiry(pem)).min());
        let follow_up = format!(
            "Replace the copies of admin.conf, such as ~/.kube/config, with the new one. To print it, \
                         run on a control-plane node:\n  sudo cat {ADMIN_KUBECONFIG}"
        );
        Ok(Output::new(format!("renewed {} until {end}", text::count(new.len(), "certificate"))).leaving([follow_up]))
    }
}

impl Reversible for Renew {
    async fn undo(&self, cx: &Writer<'_>, old: &Self::Memo) -> Result<Output> {
        let script = one_liner!(r#"for path in $PATHS; do restore_copy "$path"; done"#, PATHS = paths(old));
        cx.change("restoring the certificates", script).await.map(|_| Output::new("restored the old certificates"))
    }
}
