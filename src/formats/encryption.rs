//! The API server's EncryptionConfiguration.

use serde_json::json;

use crate::model::fault::{Fault, Result};
use crate::model::{Value, secrets, yaml};

/// The providers whose keys are in the file.
const CIPHERS: [&str; 3] = ["secretbox", "aescbc", "aesgcm"];

/// It has no `Debug`, because it holds keys.
#[derive(Clone, PartialEq)]
pub struct EncryptionConfig(Value);

/// That of a cluster without encryption.
impl Default for EncryptionConfig {
    fn default() -> Self {
        Self(json!({"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration", "resources": []}))
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn keys(provider: &Value) -> impl Iterator<Item = &Value> {
    CIPHERS.into_iter().flat_map(|cipher| items(&provider[cipher]["keys"]))
}

fn keys_mut(provider: &mut Value) -> Option<&mut Vec<Value>> {
    let cipher = CIPHERS.into_iter().find(|cipher| provider[cipher].is_object())?;
    provider[cipher].get_mut("keys")?.as_array_mut()
}

fn covers(entry: &Value, plural: &str, group: &str) -> bool {
    items(&entry["resources"]).filter_map(Value::as_str).any(|pattern| {
        let (name, own_group) = pattern.split_once('.').unwrap_or((pattern, ""));
        (name == "*" || name.eq_ignore_ascii_case(plural)) && (own_group == "*" || own_group == group)
    })
}

fn move_first(list: &mut [Value], is_wanted: impl Fn(&Value) -> bool) {
    if let Some(at) = list.iter().position(is_wanted) {
        list[..=at].rotate_right(1);
    }
}

impl EncryptionConfig {
    /// Its keys are remembered as secrets.
    pub fn parse(path: &str, text: &str) -> Result<Self> {
        // The parser's own fault could quote a key.
        let config = Self(yaml::parse(path, text).map(|root| root.value()).unwrap_or_default());
        config.keys().filter_map(|key| key["secret"].as_str()).for_each(secrets::remember);
        let has_providers = |entry: &Value| entry["providers"].is_array();
        if !config.0["resources"].is_array() || !config.entries().all(has_providers) {
            return Err(Fault::new(format!("{path} is not a valid EncryptionConfiguration"))
                .hint("restore it from another control-plane node or a backup"));
        }
        Ok(config)
    }

    pub fn text(&self) -> Result<String> {
        yaml::write(&self.0)
    }

    fn entries(&self) -> impl Iterator<Item = &Value> {
        items(&self.0["resources"])
    }

    fn providers(&self) -> impl Iterator<Item = &Value> {
        self.entries().flat_map(|entry| items(&entry["providers"]))
    }

    fn keys(&self) -> impl Iterator<Item = &Value> {
        self.providers().flat_map(keys)
    }

    pub fn uses_kms(&self) -> bool {
        self.providers().any(|provider| provider["kms"].is_object())
    }

    pub fn has_key(&self, name: &str) -> bool {
        self.keys().any(|key| key["name"] == name)
    }

    pub fn unused_name(&self) -> String {
        let first = self.keys().filter_map(|key| key["name"].as_str()).collect::<std::collections::BTreeSet<_>>().len();
        (first + 1..).map(|number| format!("key{number}")).find(|name| !self.has_key(name)).unwrap_or_default()
    }

    /// The name of the key with which this resource is written; `None` if it is written in clear.
    pub fn writing_key(&self, plural: &str, group: &str) -> Option<&str> {
        let entry = self.entries().find(|entry| covers(entry, plural, group))?;
        keys(&entry["providers"][0]).next()?["name"].as_str()
    }

    /// Adds a key that is only read with, for Secrets and for all that has a key already.
    pub fn add_key(&mut self, name: &str, secret: &str) {
        let Some(entries) = self.0["resources"].as_array_mut() else { return };
        let for_secrets = entries.iter().position(|entry| covers(entry, "secrets", "")).unwrap_or_else(|| {
            entries.push(json!({"resources": ["secrets"], "providers": [{"identity": {}}]}));
            entries.len() - 1
        });
        let key = json!({"name": name, "secret": secret});
        for (at, entry) in entries.iter_mut().enumerate() {
            let Some(providers) = entry["providers"].as_array_mut() else { continue };
            match providers.iter_mut().find_map(keys_mut) {
                Some(keys) => keys.push(key.clone()),
                None if at == for_secrets => providers.push(json!({"secretbox": {"keys": [key]}})),
                None => {}
            }
        }
    }

    /// Makes this the key that is written with. All others stay, to be read with.
    pub fn use_key(&mut self, name: &str) {
        for entry in self.0["resources"].as_array_mut().into_iter().flatten() {
            let Some(providers) = entry["providers"].as_array_mut() else { continue };
            move_first(providers, |provider| keys(provider).any(|key| key["name"] == name));
            if let Some(keys) = providers.first_mut().and_then(keys_mut) {
                move_first(keys, |key| key["name"] == name);
            }
        }
    }
}

/// The name of the key under which etcd holds this value; `None` if it is in clear.
pub fn key_of(stored: &[u8]) -> Option<&[u8]> {
    stored.strip_prefix(b"k8s:enc:")?.split(|byte| *byte == b':').nth(2)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn config(entries: &str) -> EncryptionConfig {
        EncryptionConfig::parse("", &format!("resources: [{entries}]")).unwrap()
    }

    #[test]
    fn a_new_key_is_read_with_before_it_is_written_with_and_nothing_is_dropped() {
        let [old, new] = ["{name: key1, secret: s}", "{name: key2, secret: t}"];
        for (before, after) in [
            (
                String::new(),
                format!("{{resources: [secrets], providers: [{{secretbox: {{keys: [{new}]}}}}, {{identity: {{}}}}]}}"),
            ),
            (
                format!(
                    "{{resources: [events], providers: [{{identity: {{}}}}]}}, {{resources: ['*.*'], providers: [{{aescbc: {{keys: [{old}]}}}}]}}"
                ),
                format!(
                    "{{resources: [events], providers: [{{identity: {{}}}}]}}, {{resources: ['*.*'], providers: [{{aescbc: {{keys: [{new}, {old}]}}}}]}}"
                ),
            ),
            (
                format!("{{resources: [secrets], providers: [{{identity: {{}}}}, {{aesgcm: {{keys: [{old}]}}}}]}}"),
                format!(
                    "{{resources: [secrets], providers: [{{aesgcm: {{keys: [{new}, {old}]}}}}, {{identity: {{}}}}]}}"
                ),
            ),
        ] {
            let original = config(&before);
            let mut changed = original.clone();
            changed.add_key("key2", "t");
            assert_eq!(changed.writing_key("secrets", ""), original.writing_key("secrets", ""));
            changed.use_key("key2");
            assert_eq!(changed.text().unwrap(), config(&after).text().unwrap());
            assert_eq!((changed.writing_key("secrets", ""), changed.writing_key("events", "")), (Some("key2"), None));
            assert!(!changed.has_key(&changed.unused_name()));
        }
    }

    #[test]
    fn a_stored_value_names_its_key() {
        assert_eq!(key_of(b"k8s:enc:secretbox:v1:key2:\xff:"), Some(&b"key2"[..]));
        assert_eq!(key_of(b"k8s\0k8s:enc:a:v1:b:"), None);
    }
}
