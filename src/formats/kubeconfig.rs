//! Reads a kubeconfig.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::certificate::Credentials;
use crate::model::{Value, secrets, yaml};

/// The first CA that a kubeconfig holds in itself; empty if there is none.
pub fn embedded_ca(kubeconfig: &str) -> String {
    let config = yaml::parse("", kubeconfig).map(|config| config.value()).unwrap_or_default();
    let encoded = config.pointer("/clusters/0/cluster/certificate-authority-data").and_then(Value::as_str);
    String::from_utf8_lossy(&BASE64_STANDARD.decode(encoded.unwrap_or_default()).unwrap_or_default()).into_owned()
}

pub fn admin_credentials(kubeconfig: &str, ca: &str) -> Option<Credentials> {
    let config = yaml::parse("", kubeconfig).ok()?.value();
    let decode = |key: &str| {
        let encoded = config["users"].as_array()?.iter().find_map(|entry| entry["user"][key].as_str())?;
        String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()
    };
    let key = decode("client-key-data").inspect(|key| secrets::remember(&BASE64_STANDARD.encode(key)))?;
    Some(Credentials { ca: ca.to_owned(), certificate: decode("client-certificate-data")?, key })
}
