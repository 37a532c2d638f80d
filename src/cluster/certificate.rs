//! The little that is read from X.509 certificates.

use x509_parser::pem::Pem;

use crate::model::digest::sha256;

/// The hash of each certificate's public key, as `kubeadm join` pins it.
pub fn key_pins(pem: &str) -> Vec<String> {
    let pin = |block: Pem| Some(format!("sha256:{}", sha256(block.parse_x509().ok()?.public_key().raw)));
    Pem::iter_from_buffer(pem.as_bytes()).map_while(Result::ok).filter_map(pin).collect()
}
