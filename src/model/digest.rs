//! Hashes and random names.

use ring::rand::SecureRandom;

pub fn sha256(data: impl AsRef<[u8]>) -> String {
    hex::encode(ring::digest::digest(&ring::digest::SHA256, data.as_ref()))
}

/// A hash that is slow enough to store for a password.
pub fn slow_hash(data: &str, salt: &str) -> [u8; 32] {
    let mut hash = [0; 32];
    let cost = scrypt::Params::new(14, 8, 1).expect("these are scrypt's usual parameters");
    scrypt::scrypt(data.as_bytes(), salt.as_bytes(), &cost, &mut hash).expect("32 bytes are a valid length");
    hash
}

/// From the system's secure generator.
pub fn random_bytes(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    ring::rand::SystemRandom::new().fill(&mut bytes).expect("the operating system provides random bytes");
    bytes
}

/// In sorting order, and without characters that look alike.
pub const ALPHABET: &[u8; 32] = b"23456789abcdefghijkmnpqrstuvwxyz";

/// Lower-case letters and digits from the system's secure generator.
pub fn random_word(length: usize) -> String {
    random_bytes(length).iter().map(|byte| char::from(ALPHABET[usize::from(byte % 32)])).collect()
}

/// The same for a stream.
pub fn sha256_of(mut source: impl std::io::Read) -> std::io::Result<String> {
    let mut hash = ring::digest::Context::new(&ring::digest::SHA256);
    let mut buffer = vec![0; 1 << 16];
    while let read @ 1.. = source.read(&mut buffer)? {
        hash.update(&buffer[..read]);
    }
    Ok(hex::encode(hash.finish()))
}
