//! Which key has signed a service account's token.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use k8s_openapi::api::core::v1::Secret;

use crate::formats::certificate::block_hashes;
use crate::model::Value;

pub const TOKEN_SECRETS: &str = "/api/v1/secrets?fieldSelector=type%3Dkubernetes.io/service-account-token";

/// Kubernetes names a key by the hash of its public half.
fn key_hash(token: &[u8]) -> Option<String> {
    let header = BASE64_URL_SAFE_NO_PAD.decode(token.split(|byte| *byte == b'.').next()?).ok()?;
    let header: Value = serde_json::from_slice(&header).ok()?;
    Some(hex::encode(BASE64_URL_SAFE_NO_PAD.decode(header["kid"].as_str()?).ok()?))
}

/// Whether the Secret holds a token that none of these keys has signed.
pub fn is_outdated(secret: &Secret, public_keys: &str) -> bool {
    let token = secret.data.as_ref().and_then(|data| data.get("token"));
    token.is_some_and(|token| key_hash(&token.0).is_none_or(|hash| !block_hashes(public_keys).contains(&hash)))
}
