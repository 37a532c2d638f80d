//! A text file as an editor saved it, and the means to write it back the same way.

use std::path::Path;

use super::fault::{Fault, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Encoding {
    Utf8,
    Utf8WithMark,
    Utf16Little,
    Utf16Big,
    /// Some old code page, in comments alone. Each byte is kept as the character of that number.
    Bytes,
}

#[derive(Clone, Debug)]
pub struct Document {
    /// Without the byte-order mark; line ends are as saved.
    pub text: String,
    encoding: Encoding,
}

impl Document {
    /// These bytes as the content of `path`.
    pub fn of(path: &Path, bytes: &[u8]) -> Result<Self> {
        Self::decode(bytes).ok_or_else(|| {
            let valid = std::str::from_utf8(bytes).map_or_else(|error| error.valid_up_to(), |_| 0);
            let line = 1 + bytes[..valid].iter().filter(|byte| **byte == b'\n').count();
            Fault::new(format!("{}:{line}: this is not UTF-8 or UTF-16 text", path.display())).hint("save it as UTF-8")
        })
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let wide = |rest: &[u8], unit: fn([u8; 2]) -> u16| match rest.as_chunks() {
            (pairs, []) => String::from_utf16(&pairs.iter().copied().map(unit).collect::<Vec<_>>()).ok(),
            _ => None,
        };
        let (text, encoding) = match bytes {
            [0xef, 0xbb, 0xbf, rest @ ..] => (String::from_utf8(rest.to_vec()).ok()?, Encoding::Utf8WithMark),
            [0xff, 0xfe, rest @ ..] => (wide(rest, u16::from_le_bytes)?, Encoding::Utf16Little),
            [0xfe, 0xff, rest @ ..] => (wide(rest, u16::from_be_bytes)?, Encoding::Utf16Big),
            _ => match String::from_utf8(bytes.to_vec()) {
                Ok(text) => (text, Encoding::Utf8),
                Err(_) if is_ascii_but_for_comments(bytes) => {
                    (bytes.iter().map(|it| char::from(*it)).collect(), Encoding::Bytes)
                }
                Err(_) => return None,
            },
        };
        (!text.contains('\0')).then_some(Self { text, encoding })
    }

    /// `text` in this document's encoding.
    pub fn encode(&self, text: &str) -> Vec<u8> {
        let marked = format!("\u{feff}{text}");
        match self.encoding {
            Encoding::Utf8 => text.into(),
            Encoding::Bytes => {
                text.chars().flat_map(|it| u8::try_from(it).map_or(it.to_string().into(), |it| vec![it])).collect()
            }
            Encoding::Utf8WithMark => marked.into(),
            Encoding::Utf16Little => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Encoding::Utf16Big => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        }
    }
}

fn is_ascii_but_for_comments(bytes: &[u8]) -> bool {
    bytes.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii_start).all(|line| {
        let code = line.windows(2).position(|pair| pair == b" #").map_or(line, |at| &line[..at]);
        matches!(line.first(), Some(b'#' | b';')) || code.is_ascii()
    })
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
        assert!(Document::decode(b"caf\xe9").is_none());
    }
}
