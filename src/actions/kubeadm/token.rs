//! `kubeadm.token`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::{Action, Reversible, Scope};
use crate::formats::certificate::key_pins;
use crate::model::duration::HumanDuration;
use crate::model::fault::Result;
use crate::model::impact::Impact;
use crate::model::work::{Change, Effect};
use crate::model::{Value, secrets};
use crate::operations::bootstrap_token::{JOIN_LIFETIME, ensure, new_id, path, revoke};
use crate::operations::context::{Reader, Writer};
use crate::operations::output::{Finding, Output};

/// Creates a bootstrap token and waits until cluster-info is signed with it, or revokes one.
#[derive(Deserialize, JsonSchema)]
pub struct Token {
    /// Its lifetime; 30m by default.
    ttl: Option<HumanDuration>,
    /// The id of a token to revoke instead. That is not undone.
    revoke: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// The token's public ID.
    id: String,
    /// The whole token, which is a secret.
    token: String,
    /// The value for `--discovery-token-ca-cert-hash`.
    ca_hash: Option<String>,
}

impl Action for Token {
    const NAME: &str = "kubeadm.token";
    const SCOPE: Scope = Scope::Cluster;
    const EFFECT: Effect = Effect::Reversible;
    const IMPACT: Impact = Impact::None;
    type Outputs = Outputs;
    type Memo = String;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<String, Outputs>> {
        Ok(match self.revoke.as_deref().map(|token| token.split('.').next().unwrap_or(token)) {
            None => Finding::Needed(
                Change::new(format!(
                    "create a bootstrap token that is valid for {}",
                    self.ttl.unwrap_or(JOIN_LIFETIME)
                )),
                new_id(),
            ),
            Some(id) if cx.cluster.get::<Value>(&path(id)).await?.is_none() => {
                Finding::settled(format!("there is no token {id}"))
            }
            Some(id) => Finding::Needed(Change::new(format!("revoke token {id}")), id.to_owned()),
        })
    }

    async fn apply(&self, cx: &Writer<'_>, id: &String) -> Result<Output<Outputs>> {
        if self.revoke.is_some() {
            return revoke(cx, id).await.map(|revoked| Output::new(revoked.summary()));
        }
        let token = ensure(cx, id, self.ttl.unwrap_or(JOIN_LIFETIME)).await?;
        let ca_hash = key_pins(&cx.cluster.donor(&[]).await?.1.ca).into_iter().next();

        Ok(Output::new(format!("created token {id}"))
            .with(Outputs { id: id.clone(), token, ca_hash })
            .masking("token", format!("{id}.{}", secrets::MASK)))
    }
}

impl Reversible for Token {
    async fn undo(&self, cx: &Writer<'_>, id: &String) -> Result<Output> {
        if self.revoke.is_some() {
            return Ok(Output::new("a revocation cannot be undone").leaving([format!("Token {id} stays revoked")]));
        }
        revoke(cx, id).await
    }
}
