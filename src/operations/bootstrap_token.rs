//! Creates and revokes bootstrap tokens.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use ring::hmac;
use serde_json::json;

use super::context::{Writer, require};
use super::output::Output;
use crate::formats::objects;
use crate::layout::kubeadm::config_maps;
use crate::model::digest::random_word;
use crate::model::duration::HumanDuration;
use crate::model::fault::{Fault, FaultKind, Result};
use crate::model::{Value, secrets};
use crate::transport::kube::Write;

const SECRETS: &str = "/api/v1/namespaces/kube-system/secrets";
pub const JOIN_LIFETIME: HumanDuration = HumanDuration::seconds(1800);

/// The public half of a token. It is journalled before the token exists, so that a rollback can find it.
pub fn new_id() -> String {
    random_word(6)
}

pub fn path(id: &str) -> String {
    format!("{SECRETS}/bootstrap-token-{}", objects::escape(id))
}

/// The token with this id, minted anew if it is missing or has less than half its life left.
pub async fn ensure(cx: &Writer<'_>, id: &str, lifetime: HumanDuration) -> Result<String> {
    let now = cx.cluster.clock().await? as i64;
    let seconds = i64::try_from(lifetime.0.as_secs()).unwrap_or(0);
    let stored = cx.cluster.get::<Value>(&path(id)).await?.unwrap_or_default();
    let field = |name: &str| String::from_utf8(BASE64_STANDARD.decode(stored["data"][name].as_str()?).ok()?).ok();
    let is_fresh = field("expiration")
        .and_then(|text| text.parse::<jiff::Timestamp>().ok())
        .is_some_and(|end| end.as_second() > now.saturating_add(seconds / 2));
    let secret = field("token-secret").unwrap_or_else(|| random_word(16));
    secrets::remember(&secret);
    if !is_fresh {
        let expiration = jiff::Timestamp::from_second(now.saturating_add(seconds))
            .map_err(|_| Fault::new("the control plane's clock is far off"))?;
        let object = json!({
            "metadata": {"name": format!("bootstrap-token-{id}")},
            "type": "bootstrap.kubernetes.io/token",
            "stringData": {
                "token-id": id,
                "token-secret": secret,
                "expiration": expiration.to_string(),
                "description": format!("made by runbook, run {}", cx.job.run),
                "usage-bootstrap-authentication": "true",
                "usage-bootstrap-signing": "true",
                "auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
            },
        });
        let reply = if stored.is_null() {
            cx.write(SECRETS, Write::Create(&object)).await
        } else {
            cx.write(&path(id), Write::Replace(&object)).await
        };
        reply?.ok()?;
    }
    // While a dead node still holds the controller-manager's lease, nobody signs.
    cx.wait(120, async || {
        let info = cx.cluster.get::<Value>(config_maps::CLUSTER_INFO).await?.unwrap_or_default();
        let text = |key: &str| info["data"][key].as_str().unwrap_or_default();
        require(signature_fits(text("kubeconfig"), text(&format!("jws-kubeconfig-{id}")), &secret), || {
            "the controller-manager has not signed cluster-info yet".to_owned()
        })
    })
    .await?;
    Ok(format!("{id}.{secret}"))
}

pub async fn revoke(cx: &Writer<'_>, id: &str) -> Result<Output> {
    cx.delete(&path(id), &json!({})).await.map(|()| Output::new(format!("token {id} is revoked")))
}

/// Checks a detached HS256 signature over the exact text.
fn signature_fits(content: &str, signature: &str, secret: &str) -> bool {
    let Some((header, Ok(tag))) =
        signature.split_once("..").map(|(header, tag)| (header, BASE64_URL_SAFE_NO_PAD.decode(tag)))
    else {
        return false;
    };
    let signed = format!("{header}.{}", BASE64_URL_SAFE_NO_PAD.encode(content));
    hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), signed.as_bytes(), &tag).is_ok()
}

/// Revokes the token once the command that used it has ended. After a lost link it may still be running.
pub async fn revoke_after<T>(cx: &Writer<'_>, id: &str, result: Result<T>) -> Result<T> {
    match result {
        Err(fault) if fault.kind == FaultKind::LinkLost => Err(fault),
        ended => {
            let revoked = revoke(cx, id).await;
            ended.and_then(|value| revoked.map(|_| value))
        }
    }
}
