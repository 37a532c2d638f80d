//! Whether the cluster accepts a kubelet's credentials.

use std::fmt;

use super::kubelet::{ClientCertificate, Kubelet};
use crate::decide::ca;
use crate::formats::certificate;
use crate::layout::facts::host::HostFacts;
use crate::layout::paths::KUBELET_KUBECONFIG;
use crate::model::fault::Fault;
use crate::model::name::HostName;

const USER_PREFIX: &str = "system:node:";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CredentialProblem {
    /// The file is missing, or names no server.
    NoKubeconfig,
    /// The kubeconfig does not trust the cluster's CA.
    ForeignKubeconfig,
    Missing(String),
    Expired(String),
    OtherIssuer,
    /// The certificate is for this node.
    OtherNode(String),
    /// kubelet's own words.
    BadKey(String),
}

impl CredentialProblem {
    /// `ca` is the cluster's bundle, `client_cas` are those that the API servers trust for clients, and `node` is the
    /// name that the certificate must have. Any of them may be unknown.
    pub fn find(kubelet: &Kubelet, facts: &HostFacts, [ca, client_cas]: [&str; 2], node: Option<&str>) -> Option<Self> {
        let trusted = format!("{ca}\n{client_cas}");
        let pem = &kubelet.certificate_pem;
        match &kubelet.certificate {
            _ if kubelet.server.is_none() => Some(Self::NoKubeconfig),
            _ if !ca.is_empty() && !facts.kubelet_ca.is_empty() && !ca::overlap(&facts.kubelet_ca, ca) => {
                Some(Self::ForeignKubeconfig)
            }
            ClientCertificate::Missing { path } => Some(Self::Missing(path.clone())),
            ClientCertificate::Expired { path } => Some(Self::Expired(path.clone())),
            _ if !ca.is_empty() && !pem.is_empty() && !certificate::is_issued_by(pem, &trusted) => {
                Some(Self::OtherIssuer)
            }
            ClientCertificate::Usable => {
                let other = certified_node(kubelet).filter(|certified| node.is_some_and(|node| node != certified));
                let fatal = kubelet.log.last_fatal().filter(|_| kubelet.is_failing());
                other.map(Self::OtherNode).or(fatal.filter(|line| is_about_the_client_key(line)).map(Self::BadKey))
            }
        }
    }

    /// The name to issue a certificate for, when the API cannot tell it.
    pub fn node_name(&self, kubelet: &Kubelet, facts: &HostFacts) -> Option<String> {
        let certified = certified_node(kubelet);
        let overridden = facts.kubelet_flags.get("hostname-override").map(str::to_lowercase);
        let was_right = certified.clone().filter(|_| matches!(self, Self::Expired(_)));
        was_right.or(facts.kubelet_name()).or(certified).or(overridden)
    }

    pub fn needs_kubeconfig(&self) -> bool {
        matches!(self, Self::NoKubeconfig | Self::ForeignKubeconfig)
    }
}

fn is_about_the_client_key(line: &str) -> bool {
    line.contains("kubelet-client") || line.contains("client") && line.contains("tls: ")
}

pub fn user_of(node: &str) -> String {
    format!("{USER_PREFIX}{node}")
}

/// The node for which kubelet's client certificate was issued.
pub fn certified_node(kubelet: &Kubelet) -> Option<String> {
    Some(certificate::common_name(&kubelet.certificate_pem)?.strip_prefix(USER_PREFIX)?.to_owned())
}

/// Why new credentials would not help, or must not be given. `node` is the name of the host's Node.
pub fn repair_obstacle(
    host: &HostName,
    kubelet: &Kubelet,
    facts: &HostFacts,
    ca: &str,
    node: Option<&str>,
) -> Option<Fault> {
    if facts.is_blank() || !kubelet.has_config || facts.external_member().is_some() && facts.ca.is_empty() {
        return Some(
            Fault::new(format!("{host} has no kubelet that is set up as a node"))
                .hint("to join a blank host, use add-worker or add-control-plane"),
        );
    }
    if !ca.is_empty() && !ca::overlap(&facts.ca, ca) && !ca::overlap(&facts.kubelet_ca, ca) {
        return Some(Fault::new(format!("{host} does not have this cluster's CA certificate")).hint(format!(
            "check its address in the inventory; if that is right, copy {}/ca.crt to it from a control-plane node",
            facts.layout.pki_dir
        )));
    }
    let name = facts.kubelet_name()?;
    if let Some(node) = node {
        return (node != name).then(|| {
            Fault::new(format!("{host} is the Node {node}, but its kubelet would register as {name}"))
                .hint(format!("change its hostname back to {node}"))
        });
    }
    // Without a Node to compare with, only the old certificate shows that the host had another name.
    let certified = certified_node(kubelet).filter(|_| certificate::is_issued_by(&kubelet.certificate_pem, ca))?;
    (certified != name).then(|| {
        Fault::new(format!(
            "{host} has a certificate for the node {certified}, but its kubelet would register as {name}"
        ))
        .hint(format!(
            "change its hostname back to {certified}; if the certificate came from another host, move it away first"
        ))
    })
}

impl fmt::Display for CredentialProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoKubeconfig => write!(f, "{KUBELET_KUBECONFIG} is missing, or names no API server"),
            Self::ForeignKubeconfig => write!(f, "{KUBELET_KUBECONFIG} does not trust the cluster's CA"),
            Self::Missing(path) => write!(f, "{path} is missing, or contains no certificate"),
            Self::Expired(path) => write!(f, "the certificate in {path} has expired"),
            Self::OtherIssuer => write!(f, "its client certificate was not issued by the cluster's CA"),
            Self::OtherNode(node) => write!(f, "its client certificate is for the node {node}"),
            Self::BadKey(line) => write!(f, "it cannot load its client certificate and key: {line}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{CertificateParams, DnType, KeyPair};

    use super::*;
    use crate::decide::health::sample::kubelet;

    #[test]
    fn with_the_api_down_the_old_certificate_shows_a_changed_hostname() {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, user_of("w1"));
        let own_ca = params.self_signed(&KeyPair::generate().unwrap()).unwrap().pem();
        let refusal = |hostname: &str| {
            let facts = HostFacts {
                hostname: hostname.into(),
                ca: own_ca.clone(),
                leftovers: vec![KUBELET_KUBECONFIG.into()],
                ..HostFacts::default()
            };
            repair_obstacle(&"w1".into(), &kubelet(&[("certificate", &own_ca)]), &facts, &own_ca, None)
                .map(|it| it.message)
        };
        assert_eq!(refusal("w1"), None);
        assert_eq!(
            refusal("renamed").unwrap(),
            "w1 has a certificate for the node w1, but its kubelet would register as renamed"
        );
    }
}
