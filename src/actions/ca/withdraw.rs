//! `ca.withdraw`

use k8s_openapi::api::core::v1::Secret;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::actions::{Action, Scope};
use crate::decide::rotation::tokens::{TOKEN_SECRETS, is_outdated};
use crate::formats::certificate::{key_pins, union, without};
use crate::formats::objects::{self, escape};
use crate::layout::kubeadm::certificates::Authority;
use crate::model::fault::Result;
use crate::model::impact::Impact;
use crate::model::text;
use crate::model::work::{Change, Effect};
use crate::operations::archive::read_texts;
use crate::operations::context::{Reader, Writer, require};
use crate::operations::output::{Finding, Output};
use crate::transport::kube::{PatchKind, Write};

/// Removes the CAs that a rotation has replaced from cluster-info and extension-apiserver-authentication, and has the
/// tokens in Secrets issued again that an old key signed. A restored snapshot may bring any of these back.
#[derive(Deserialize, JsonSchema)]
pub struct Withdraw {}

impl Action for Withdraw {
    const NAME: &str = "ca.withdraw";
    const SCOPE: Scope = Scope::Cluster;
    const EFFECT: Effect = Effect::Residue;
    const IMPACT: Impact = Impact::None;
    const IS_INTERNAL: bool = true;
    type Outputs = ();
    type Memo = ();

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<()>> {
        let hosts = cx.cluster.reachable(cx.cluster.control_hosts()).await;
        if hosts.iter().all(|(_, facts)| facts.retired_cas.is_empty()) {
            return Ok(Finding::settled("no CA has been rotated"));
        }
        Ok(Finding::Needed(Change::new("remove the old CAs from the ConfigMaps, and renew old tokens in Secrets"), ()))
    }

    async fn apply(&self, cx: &Writer<'_>, (): &()) -> Result<Output> {
        let (donor, facts) = cx.cluster.donor(&[]).await?;
        let pki = read_texts(cx, &donor, &[facts.layout.pki_dir.to_owned()]).await?;
        let live = |name: &str| pki.get(&format!("{}/{name}", facts.layout.pki_dir)).map_or("", String::as_str);
        let wanted = |authority: Authority, own: &str| {
            let trusted = live(&format!("{}.crt", authority.file()));
            union(&without(own, &without(&facts.retired_cas, trusted)), trusted)
        };
        let outdated = async || {
            let mut secrets = cx.cluster.list::<Secret>(TOKEN_SECRETS).await?;
            secrets.retain(|secret| is_outdated(secret, live("sa.pub")));
            Result::Ok(secrets.into_iter().map(|secret| secret.metadata).collect::<Vec<_>>())
        };
        let renewed = cx.wait(120, outdated).await?;
        for secret in &renewed {
            let [namespace, name] = [objects::namespace(secret), objects::name(secret)].map(escape);
            // The controller-manager fills in a token that is missing.
            let patch = json!({"data": {"token": null}});
            let path = format!("/api/v1/namespaces/{namespace}/secrets/{name}");
            cx.write(&path, Write::Patch(PatchKind::Merge, &patch)).await?.object::<serde::de::IgnoredAny>()?;
        }
        cx.wait(120, async || {
            let edits = super::edit_bundles(cx, wanted).await?;
            for edit in &edits {
                edit.make(cx).await?;
            }
            // An API server that still trusts an old CA adds it again.
            require(edits.is_empty(), || "the ConfigMaps still have an old CA".to_owned())
        })
        .await?;
        let trusted = key_pins(&facts.ca);
        super::await_root_cas(cx, "still has an old CA", |pins| pins == trusted).await?;
        let names: Vec<String> = renewed.iter().map(objects::qualified_name).collect();
        let follow_up = (!names.is_empty())
            .then(|| format!("Give the new tokens in these Secrets to whoever uses them: {}", text::list(&names)));
        Ok(Output::new("the ConfigMaps have no old CA").leaving(follow_up))
    }
}
