//! `kubeadm.token`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Action, Reversible};
use crate::formats::certificate::key_pins;
use crate::model::duration::HumanDuration;
use crate::model::fault::Result;
use crate::model::traced::Traced;
use crate::model::work::{Change, Finding, Output};
use crate::model::{Value, secrets};
use crate::operations::bootstrap_token::{JOIN_LIFETIME, ensure, new_id, path, revoke};
use crate::operations::context::{Reader, Writer};

/// Mints a bootstrap token and waits until cluster-info is signed with it, or revokes one. Gives `id`, `token` and `ca_hash`.
#[derive(Deserialize, JsonSchema)]
pub struct Token {
    /// How long it lives; 30m by default.
    ttl: Option<HumanDuration>,
    /// The id of a token to revoke instead. That is not undone.
    revoke: Option<String>,
}

impl Action for Token {
    type Memo = String;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<String>> {
        Ok(match self.revoke.as_deref().map(|token| token.split('.').next().unwrap_or(token)) {
            None => Finding::Needed(
                Change::new(format!("mint a bootstrap token that lives for {}", self.ttl.unwrap_or(JOIN_LIFETIME))),
                new_id(),
            ),
            Some(id) if cx.cluster.get::<Value>(&path(id)).await?.is_none() => {
                Finding::settled(format!("there is no token {id}"))
            }
            Some(id) => Finding::Needed(Change::new(format!("revoke token {id}")), id.to_owned()),
        })
    }

    async fn apply(&self, cx: &Writer<'_>, id: &String) -> Result<Output> {
        if self.revoke.is_some() {
            return revoke(cx, id).await;
        }
        let token = ensure(cx, id, self.ttl.unwrap_or(JOIN_LIFETIME)).await?;
        let ca_hash = key_pins(&cx.cluster.donor(&[]).await?.1.ca).into_iter().next();
        let token = Traced::with_mask(token.into(), format!("{id}.{}", secrets::MASK).into());
        Ok(Output::new(format!("minted token {id}"))
            .with("id", id)
            .with_traced("token", token)
            .with("ca_hash", ca_hash))
    }
}

impl Reversible for Token {
    async fn undo(&self, cx: &Writer<'_>, id: &String) -> Result<Output> {
        if self.revoke.is_some() {
            return Ok(Output::new("a revocation has no undo").leaving([format!("Token {id} stays revoked")]));
        }
        revoke(cx, id).await
    }
}
