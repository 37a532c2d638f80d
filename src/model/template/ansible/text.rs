//! Paths, encodings and hashes.

use base64::engine::GeneralPurpose;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, Engine};
use ring::digest;
use serde_json::json;

use super::call::{Call, Definition};
use crate::model::Value;
use crate::model::fault::Result;

pub const FILTERS: &[Definition] = &[
    ("basename", &[], |call| Ok(split_path(&call.text()?).1.into())),
    ("dirname", &[], dirname),
    ("splitext", &[], splitext),
    ("path_join", &[], path_join),
    ("b64encode", &["encoding", "urlsafe"], |call| Ok(alphabet(call)?.encode(call.text()?).into())),
    ("b64decode", &["encoding", "urlsafe"], b64decode),
    ("hash", &["hashtype"], |call| hash(call, call.word_or("hashtype", "sha1")?)),
    ("checksum", &[], |call| hash(call, "sha1")),
    ("sha1", &[], |call| hash(call, "sha1")),
    ("md5", &[], |call| hash(call, "md5")),
];

/// The directory keeps its last slash.
fn split_path(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |slash| slash + 1))
}

fn dirname(call: &Call) -> Result<Value> {
    let path = call.text()?;
    let (directory, _) = split_path(&path);
    let trimmed = directory.trim_end_matches('/');
    Ok(if trimmed.is_empty() { directory } else { trimmed }.into())
}

fn splitext(call: &Call) -> Result<Value> {
    let path = call.text()?;
    let name = split_path(&path).1.trim_start_matches('.');
    let extension = name.rfind('.').map_or(0, |dot| name.len() - dot);
    Ok(json!(path.split_at(path.len() - extension)))
}

fn path_join(call: &Call) -> Result<Value> {
    if call.subject.is_string() {
        return Ok(call.subject.clone());
    }
    let mut path = std::path::PathBuf::new();
    for part in call.items_of(&call.subject)? {
        path.push(call.text_of(&part)?);
    }
    Ok(path.to_string_lossy().into())
}

fn alphabet(call: &Call) -> Result<GeneralPurpose> {
    if !matches!(call.word_or("encoding", "utf-8")?, "utf-8" | "utf8" | "UTF-8") {
        return Err(call.fault("supports only UTF-8 here", "convert the text on the host, with iconv"));
    }
    Ok(if call.flag("urlsafe", false) { BASE64_URL_SAFE } else { BASE64_STANDARD })
}

fn b64decode(call: &Call) -> Result<Value> {
    let encoded: String = call.text()?.split_ascii_whitespace().collect();
    let bytes = alphabet(call)?.decode(encoded);
    let bytes = bytes.map_err(|_| call.fault("was given text that is not base64", "check that it is complete"))?;
    let text = String::from_utf8(bytes);
    text.map(Value::from).map_err(|_| call.fault("gave bytes that are not text", "decode it on the host instead"))
}

fn hash(call: &Call, name: &str) -> Result<Value> {
    let text = call.text()?;
    let algorithm = match name.to_lowercase().as_str() {
        "md5" => return Ok(hex::encode(md5::compute(text).0).into()),
        "sha1" => &digest::SHA1_FOR_LEGACY_USE_ONLY,
        "sha256" => &digest::SHA256,
        "sha384" => &digest::SHA384,
        "sha512" => &digest::SHA512,
        _ => return Err(call.fault("does not support this algorithm", "use md5, sha1, sha256, sha384 or sha512")),
    };
    Ok(hex::encode(digest::digest(algorithm, text.as_bytes())).into())
}
