//! A text file as an editor saved it, and the means to write it back the same way.
//!
//! A file in an old code page is read as `x-user-defined`, which keeps each byte above 127 as a private-use
//! character: a stray byte. Only a format's parser knows its comments, so each refuses stray bytes in what it keeps.

use std::path::Path;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, X_USER_DEFINED};

use super::fault::{Fault, Result};

#[derive(Clone, Debug)]
pub struct Document {
    /// Without the byte-order mark; line ends are as saved.
    pub text: String,
    encoding: &'static Encoding,
    has_mark: bool,
}

impl Document {
    /// These bytes as the content of `path`.
    pub fn of(path: &Path, bytes: &[u8]) -> Result<Self> {
        Self::decode(bytes).ok_or_else(|| {
            let valid = &bytes[..Encoding::utf8_valid_up_to(bytes)];
            let line = valid.split(|byte| *byte == b'\n').count();
            not_text().within(format!("{}:{line}", path.display()))
        })
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let unmarked = if std::str::from_utf8(bytes).is_ok() { UTF_8 } else { X_USER_DEFINED };
        let (text, encoding, is_malformed) = unmarked.decode(bytes);
        if is_malformed || text.contains('\0') {
            return None;
        }
        Some(Self { text: text.into_owned(), encoding, has_mark: Encoding::for_bom(bytes).is_some() })
    }

    /// `text` in this document's encoding.
    pub fn encode(&self, text: &str) -> Vec<u8> {
        let text = if self.has_mark { format!("\u{feff}{text}") } else { text.to_owned() };
        // The library writes no UTF-16.
        if self.encoding == UTF_16LE {
            text.encode_utf16().flat_map(u16::to_le_bytes).collect()
        } else if self.encoding == UTF_16BE {
            text.encode_utf16().flat_map(u16::to_be_bytes).collect()
        } else {
            self.encoding.encode(&text).0.into_owned()
        }
    }
}

fn not_text() -> Fault {
    Fault::new("this is not UTF-8 or UTF-16 text").hint("save it as UTF-8")
}

fn is_stray_byte(character: char) -> bool {
    matches!(character, '\u{f780}'..='\u{f7ff}')
}

/// For a name or a value that a parser has found in a document.
pub fn require_no_stray_byte(text: &str) -> Result<()> {
    if text.contains(is_stray_byte) { Err(not_text()) } else { Ok(()) }
}

/// For an edited text. A file in an old code page can take only ASCII, since that code page is unknown.
pub fn require_encodable(text: &str) -> Result<()> {
    if text.contains(is_stray_byte) && X_USER_DEFINED.encode(text).2 { Err(not_text()) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_reads_the_same_and_is_written_back_unchanged() {
        let saved: [&[u8]; 4] =
            [b"\xc3\xa9\r\n", b"\xef\xbb\xbf\xc3\xa9\r\n", b"\xff\xfe\xe9\0\r\0\n\0", b"\xfe\xff\0\xe9\0\r\0\n"];
        for bytes in saved {
            let document = Document::decode(bytes).unwrap();
            assert_eq!(document.text, "é\r\n");
            assert_eq!(document.encode(&document.text), bytes);
        }
        let old = Document::decode(b"# caf\xe9\nh1 # \xfc").unwrap();
        assert_eq!(old.encode(&old.text), b"# caf\xe9\nh1 # \xfc");
        assert!(require_no_stray_byte(&Document::decode(b"caf\xe9").unwrap().text).is_err());
    }

    #[test]
    fn binary_data_and_broken_marked_text_are_refused() {
        for bytes in [&b"a\0b"[..], b"\xef\xbb\xbf# \xe9", b"\xff\xfea", b"\xff\xfe\x00\xd8"] {
            assert!(Document::decode(bytes).is_none(), "{bytes:?}");
        }
    }

    #[test]
    fn an_old_code_page_takes_only_ascii() {
        let old = Document::decode(b"# caf\xe9\n").unwrap().text;
        assert!(require_encodable(&format!("{old}h1")).is_ok());
        assert!(require_encodable(&format!("{old}é")).is_err());
        assert!(require_encodable("é").is_ok());
    }
}
