//! The little that is read from X.509 certificates.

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
