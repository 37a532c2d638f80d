//! The node password, by which a server knows that a name's new claimant is its old holder.

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};

use crate::formats::objects::escape;
use crate::model::name::NodeName;

pub fn secret_path(node: &NodeName) -> String {
    format!("/api/v1/namespaces/kube-system/secrets/{}.node-password.rke2", escape(node))
}

/// Whether the password has this hash, `$1:SALT:LOG_N:R:P:KEY`. `None` for another format, or a cost beyond reason.
pub fn matches(password: &str, hash: &str) -> Option<bool> {
    let ["$1", salt, log_n, r, p, key] = hash.trim().split(':').collect::<Vec<_>>()[..] else { return None };
    let log_n = log_n.parse().ok().filter(|n| *n <= 17)?;
    let r = r.parse().ok().filter(|r| *r <= 8)?;
    let p = p.parse().ok().filter(|p| *p <= 4)?;
    let key = BASE64_STANDARD_NO_PAD.decode(key).ok().filter(|key| key.len() <= 256)?;
    let mut derived = vec![0; key.len()];
    scrypt::scrypt(
        password.as_bytes(),
        &hex::decode(salt).ok()?,
        &scrypt::Params::new(log_n, r, p).ok()?,
        &mut derived,
    )
    .ok()?;
    Some(derived == key)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hash_that_openssl_made_is_verified() {
        let hash = "$1:0011223344556677:4:8:1:9HGqbFRjgrPuBEc2PcRVbdVhIS/FeP/OXr6XVQaDnosEKjKtIKSsMajhMoxvhWV3E3hw57I1G+LhCNBS0163wA";
        assert_eq!([matches("right", hash), matches("wrong", hash)], [Some(true), Some(false)]);
        assert!(
            ["", "$2:00:4:8:1:AAAA", "$1:00:60:8:1:AAAA", "$1:00:4:0:1:AAAA"]
                .iter()
                .all(|other| matches("right", other).is_none())
        );
    }
}
