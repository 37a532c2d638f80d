//! What a host script prints.

use base64::prelude::{BASE64_STANDARD, Engine};

/// What the `base64` program has printed; empty if it is something else.
pub fn from_base64(text: &str) -> Vec<u8> {
    BASE64_STANDARD.decode(text.split_ascii_whitespace().collect::<String>()).unwrap_or_default()
}
