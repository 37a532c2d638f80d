//! The little that is read from X.509 certificates.

use x509_parser::error::X509Error;
use x509_parser::pem::Pem;

use crate::model::digest::sha256;

fn blocks(pem: &str) -> impl Iterator<Item = Pem> {
    Pem::iter_from_buffer(pem.as_bytes()).map_while(Result::ok)
}

/// The hash of each certificate's public key, as `kubeadm join` pins it.
pub fn key_pins(pem: &str) -> Vec<String> {
    blocks(pem)
        .filter_map(|block| Some(format!("sha256:{}", sha256(block.parse_x509().ok()?.public_key().raw))))
        .collect()
}

/// When the first certificate ends.
pub fn expiry(pem: &str) -> Option<jiff::Timestamp> {
    jiff::Timestamp::from_second(blocks(pem).next()?.parse_x509().ok()?.validity().not_after.timestamp()).ok()
}

pub fn der(pem: &str) -> Option<Vec<u8>> {
    Some(blocks(pem).next()?.contents)
}

pub fn common_name(pem: &str) -> Option<String> {
    Some(blocks(pem).next()?.parse_x509().ok()?.subject().iter_common_name().next()?.as_str().ok()?.to_owned())
}

/// The DNS names and IP addresses of the first certificate.
pub fn alternative_names(pem: &str) -> Vec<String> {
    use std::net::IpAddr;

    use x509_parser::extensions::GeneralName;
    let text = |name: &GeneralName<'_>| match *name {
        GeneralName::DNSName(name) => Some(name.to_owned()),
        GeneralName::IPAddress(bytes) => {
            let v4 = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
            Some(v4.or(<[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok()?.to_string())
        }
        _ => None,
    };
    let names = |block: Pem| {
        let certificate = block.parse_x509().ok()?;
        Some(certificate.subject_alternative_name().ok()??.value.general_names.iter().filter_map(text).collect())
    };
    blocks(pem).next().and_then(names).unwrap_or_default()
}

/// Whether the first certificate is valid for this name or address.
pub fn covers(pem: &str, host: &str) -> bool {
    use rustls::pki_types::{CertificateDer, ServerName};
    let check = |block: Pem| {
        let der = CertificateDer::from(block.contents);
        let parsed = rustls::server::ParsedCertificate::try_from(&der).ok()?;
        rustls::client::verify_server_name(&parsed, &ServerName::try_from(host).ok()?).ok()
    };
    blocks(pem).next().and_then(check).is_some()
}

/// Whether a CA of the bundle has issued a certificate of the chain.
pub fn is_issued_by(chain: &str, bundle: &str) -> bool {
    let has_signed = |ca: &Pem, block: &Pem| {
        let (Ok(ca), Ok(certificate)) = (ca.parse_x509(), block.parse_x509()) else { return false };
        match certificate.verify_signature(Some(ca.public_key())) {
            Ok(()) => true,
            Err(X509Error::SignatureUnsupportedAlgorithm) => certificate.issuer() == ca.subject(),
            Err(_) => false,
        }
    };
    blocks(bundle).any(|ca| blocks(chain).any(|block| has_signed(&ca, &block)))
}

/// Whether the text is the private key of a certificate of the bundle. A key of an unusual type or size passes.
pub fn is_key_of(key: &str, bundle: &str) -> bool {
    use rustls::pki_types::PrivateKeyDer;
    use rustls::pki_types::pem::PemObject;
    let Ok(key) = PrivateKeyDer::from_pem_slice(key.as_bytes()) else { return false };
    let Ok(signer) = rustls::crypto::ring::sign::any_supported_type(&key) else { return true };
    signer.public_key().is_none_or(|public| key_pins(bundle).contains(&format!("sha256:{}", sha256(&public))))
}

/// The hash of each certificate or key in the text, however its lines are broken.
pub fn block_hashes(pem: &str) -> Vec<String> {
    blocks(pem).map(|block| sha256(&block.contents)).collect()
}

/// The text of each certificate or key in a bundle.
pub fn split(pem: &str) -> Vec<String> {
    let block = |rest: &str| {
        let (body, end) = rest.split_once("-----END ")?;
        Some(format!("-----BEGIN {body}-----END {}-----\n", end.split_once("-----")?.0))
    };
    pem.split("-----BEGIN ").skip(1).filter_map(block).collect()
}

/// The bundle without the blocks that `other` has.
pub fn without(bundle: &str, other: &str) -> String {
    let unwanted = block_hashes(other);
    split(bundle).into_iter().filter(|block| !block_hashes(block).iter().any(|it| unwanted.contains(it))).collect()
}

/// The blocks of `first`, and then those that only `second` has.
pub fn union(first: &str, second: &str) -> String {
    split(first).concat() + &without(second, first)
}

/// PEM texts, read from a live host and held in memory only.
#[derive(Clone, Default)]
pub struct Credentials {
    pub ca: String,
    pub certificate: String,
    pub key: String,
}
