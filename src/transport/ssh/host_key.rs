//! Whether a host is who it should be.

use russh::keys::ssh_key::public::KeyData;
use russh::keys::{Algorithm, Certificate, HashAlg, PublicKey, PublicKeyOrCertificate};

use super::known_hosts::{KnownKey, Marker};
use super::route::{OnUnknownKey, Route};
use super::{Client, Question};
use crate::model::document::Document;
use crate::model::fault::{Fault, Result};
use crate::model::locked;
use crate::model::text::glob_matches;

/// What is on file for one host.
pub(super) struct KnownKeys {
    own: Vec<KnownKey>,
    /// Under its name without the port. OpenSSH lets these vouch for a key, and never speak against one.
    portless: Vec<KnownKey>,
    revoked: Vec<PublicKey>,
}

enum Verdict {
    Trusted,
    Revoked,
    Changed(KnownKey),
    /// With what is wrong with its certificate, if it has one.
    Unknown(Option<String>),
}

fn fingerprint(key: &KeyData) -> String {
    key.fingerprint(HashAlg::Sha256).to_string()
}

impl KnownKeys {
    /// A host has several keys; asking for a kind that is on file avoids a false alarm.
    pub fn prefer_known_algorithms(&self, preferred: &mut russh::Preferred) {
        let known = || self.own.iter().chain(&self.portless);
        let is_rsa = |algorithm: &Algorithm| matches!(algorithm, Algorithm::Rsa { .. });
        let lacks = |list: &[KnownKey], wanted: &Algorithm| {
            let mut kinds = list.iter().filter(|it| it.marker == Marker::Plain).map(|it| it.key.algorithm());
            !kinds.any(|kind| kind == *wanted || is_rsa(&kind) && is_rsa(wanted))
        };
        preferred.key.to_mut().sort_by_key(|kind| (lacks(&self.own, kind), lacks(&self.portless, kind)));
        if known().any(|it| it.marker == Marker::Authority) {
            preferred.host_key_certificates = preferred.key.clone();
        }
    }

    fn check(&self, name: &str, key: &KeyData, certificate: Option<&Certificate>) -> Verdict {
        let has = |list: &[KnownKey], marker, key: &KeyData| {
            list.iter().any(|it| it.marker == marker && it.key.key_data() == key)
        };
        let is_revoked = |key: &KeyData| {
            has(&self.own, Marker::Revoked, key)
                || has(&self.portless, Marker::Revoked, key)
                || self.revoked.iter().any(|it| it.key_data() == key)
        };
        if is_revoked(key) || certificate.is_some_and(|it| is_revoked(it.signature_key())) {
            return Verdict::Revoked;
        }
        let other = self
            .own
            .iter()
            .filter(|it| it.marker == Marker::Plain)
            .min_by_key(|it| it.key.algorithm() != key.algorithm());
        let lacks = |marker| self.own.iter().all(|it| it.marker != marker);
        let is_listed = |marker, key| has(&self.own, marker, key) || lacks(marker) && has(&self.portless, marker, key);
        let problem = certificate.map(|it| {
            if is_listed(Marker::Authority, it.signature_key()) {
                certificate_problem(it, name)
            } else {
                Some("no @cert-authority line has its signer".to_owned())
            }
        });
        match (problem, other) {
            (Some(None), _) => Verdict::Trusted,
            _ if is_listed(Marker::Plain, key) => Verdict::Trusted,
            (_, Some(other)) => Verdict::Changed(other.clone()),
            (problem, None) => Verdict::Unknown(problem.flatten()),
        }
    }
}

fn certificate_problem(certificate: &Certificate, name: &str) -> Option<String> {
    let names = certificate.valid_principals();
    let now = u64::try_from(jiff::Timestamp::now().as_second()).unwrap_or(0);
    Some(if certificate.verify_signature().is_err() {
        "its signature is invalid".to_owned()
    } else if !certificate.cert_type().is_host() {
        "it is a user certificate".to_owned()
    } else if !(certificate.valid_after()..certificate.valid_before()).contains(&now) {
        "it has expired, or is not valid yet".to_owned()
    } else if !names.is_empty() && !names.iter().any(|it| glob_matches(it, name)) {
        format!("it is for {}", names.join(", "))
    } else if !certificate.critical_options().is_empty() {
        "it has critical options".to_owned()
    } else {
        return None;
    })
}

impl Client {
    pub(super) fn known_keys(&self, route: &Route) -> Result<KnownKeys> {
        let host_key_policy = &route.host_key_policy;
        let [label, portless] = &route.host_key_policy.labels;
        let mut revoked = Vec::new();
        if let Some(path) = &host_key_policy.revoked_file {
            let unreadable =
                |fault: Fault| fault.within("RevokedHostKeys").hint("list plain keys in it: a KRL is not supported");
            for line in Document::read(path)
                .map_err(unreadable)?
                .text
                .lines()
                .map(str::trim)
                .filter(|it| !it.is_empty() && !it.starts_with('#'))
            {
                revoked.push(PublicKey::from_openssh(line).map_err(|error| unreadable(Fault::new(error.to_string())))?);
            }
        }
        let portless = if portless == label { Vec::new() } else { self.known_hosts.under(host_key_policy, portless) };
        Ok(KnownKeys { own: self.known_hosts.under(host_key_policy, label), portless, revoked })
    }

    pub(super) fn verify(&self, route: &Route, known_keys: &KnownKeys, offered: &PublicKeyOrCertificate) -> Result<()> {
        let (key, certificate) = match offered {
            PublicKeyOrCertificate::PublicKey { key, .. } => (key.key_data(), None),
            PublicKeyOrCertificate::Certificate(certificate) => (certificate.public_key(), Some(certificate)),
        };
        let host = &route.name;
        let offered = fingerprint(key);
        let accepted: Vec<&String> =
            self.options.accepted_host_keys.iter().filter(|(name, _)| name == host).map(|(_, it)| it).collect();
        let accept = format!("if you have checked that fingerprint, add --accept-host-key {host}={offered}");
        let problem = match known_keys.check(&route.host_key_policy.labels[1], key, certificate) {
            Verdict::Revoked => {
                return Err(Fault::new(format!("{host}: its host key {offered}, or its signer, is revoked"))
                    .hint("give the host a new key"));
            }
            Verdict::Trusted => return Ok(()),
            _ if accepted.contains(&&offered) => return Ok(()),
            Verdict::Changed(KnownKey { key, place, .. }) => {
                let known = fingerprint(key.key_data());
                return Err(Fault::new(format!(
                    "{host}: its host key has changed: it offers {offered}, and {place} has {known}"
                ))
                .hint(accept));
            }
            Verdict::Unknown(problem) => {
                problem.map(|problem| format!(", and its certificate is not valid: {problem}")).unwrap_or_default()
            }
        };
        let unknown = UnknownHostKey {
            name: host.clone(),
            host_key_policy: route.host_key_policy.clone(),
            key: key.clone().into(),
        };
        let allowed_by = match &route.host_key_policy.unknown {
            _ if !accepted.is_empty() => None,
            _ if self.options.accept_new_host_keys => Some("--accept-new-host-keys"),
            OnUnknownKey::Accept(setting) => Some(setting.as_str()),
            OnUnknownKey::Ask | OnUnknownKey::Refuse => None,
        };
        match allowed_by {
            Some(allowed_by) if self.trust_key(&unknown, allowed_by) => return Ok(()),
            // Another name of the same address was first.
            Some(_) => {
                return self.verify(
                    route,
                    &self.known_keys(route)?,
                    &PublicKeyOrCertificate::PublicKey { key: unknown.key, hash_alg: None },
                );
            }
            None if route.may_ask && route.host_key_policy.unknown == OnUnknownKey::Ask => {
                self.queue_question(Question::HostKey(Box::new(unknown)))
            }
            None => {}
        }
        Err(Fault::new(format!("{host}: its host key {offered} is not in known_hosts{problem}"))
            .hint(format!("{accept}; --accept-new-host-keys trusts the key of every unknown host")))
    }

    /// Says whether the key was the first under its name.
    pub fn trust_key(&self, unknown: &UnknownHostKey, allowed_by: &str) -> bool {
        let is_first = self.known_hosts.trust_key(&unknown.host_key_policy, &unknown.key);
        if is_first {
            locked(&self.newly_trusted_keys).push(format!("trusted {unknown}, allowed by {allowed_by}"));
        }
        is_first
    }
}

/// A host whose key is not on file.
pub struct UnknownHostKey {
    name: String,
    host_key_policy: super::route::HostKeyPolicy,
    key: PublicKey,
}

impl UnknownHostKey {
    pub(super) fn label(&self) -> &str {
        &self.host_key_policy.labels[0]
    }
}

impl std::fmt::Display for UnknownHostKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{} ({}) with the {} key {}",
            self.name,
            self.label(),
            self.key.algorithm(),
            fingerprint(self.key.key_data())
        )
    }
}
