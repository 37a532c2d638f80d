//! Reads a kubeconfig of a host or of the cluster. Those have one cluster and one user, with all data in the file.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::address::Address;
use super::certificate::Credentials;
use super::sections::from_base64;
use crate::model::{Value, secrets, yaml};

/// One that cannot be read is empty.
pub struct Kubeconfig(Value);

impl Kubeconfig {
    /// Its key and its token are remembered as secrets.
    pub fn parse(text: &str) -> Self {
        let kubeconfig = Self(yaml::parse("", text).map(|root| root.value()).unwrap_or_default());
        for secret in ["client-key-data", "token"].into_iter().filter_map(|key| kubeconfig.of_user(key)) {
            secrets::remember(secret);
        }
        kubeconfig
    }

    pub fn server(&self) -> Option<&str> {
        self.0["clusters"][0]["cluster"]["server"].as_str()
    }

    /// PEM; empty if there is none.
    pub fn ca(&self) -> String {
        decode(self.0["clusters"][0]["cluster"]["certificate-authority-data"].as_str()).unwrap_or_default()
    }

    /// Its client certificate and key, for a server whose certificate comes from `ca`.
    pub fn credentials(&self, ca: &str) -> Option<Credentials> {
        let certificate = decode(self.of_user("client-certificate-data"))?;
        let key = decode(self.of_user("client-key-data"))?;
        Some(Credentials { ca: ca.to_owned(), certificate, key })
    }

    fn of_user(&self, key: &str) -> Option<&str> {
        self.0["users"].as_array()?.iter().find_map(|entry| entry["user"][key].as_str())
    }
}

/// The text of a kubeconfig whose client certificate and key are both in the file `path`.
pub fn with_certificate_file(server: &Address, ca: &str, path: &str) -> String {
    format!(
        "apiVersion: v1
kind: Config
clusters:
- name: default-cluster
  cluster:
    certificate-authority-data: {}
    server: {}
users:
- name: default-auth
  user:
    client-certificate: {path}
    client-key: {path}
contexts:
- name: default-context
  context:
    cluster: default-cluster
    user: default-auth
current-context: default-context
",
        BASE64_STANDARD.encode(ca),
        server.url()
    )
}

fn decode(encoded: Option<&str>) -> Option<String> {
    String::from_utf8(from_base64(encoded?)).ok().filter(|text| !text.is_empty())
}
