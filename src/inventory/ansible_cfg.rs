//! The settings of ansible.cfg, and of their environment variables, that decide which hosts there are and how they are
//! reached.

use std::collections::HashMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::vault::PasswordFile;
use crate::model::document::{Document, require_no_stray_byte};
use crate::model::duration::HumanDuration;
use crate::model::fault::{Fault, Result};
use crate::model::text::{self, expand_home};

/// Weaker than the inventory and the command line.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Defaults {
    pub user: Option<String>,
    pub port: Option<String>,
    pub key_file: Option<PathBuf>,
    pub sudo: Option<String>,
    pub host_key_checking: Option<String>,
    pub ssh_args: Option<String>,
    pub ssh_common_args: Option<String>,
    pub ssh_extra_args: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<HumanDuration>,
    pub vault_password_file: Option<PathBuf>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub vault_identities: Vec<PasswordFile>,
    /// What is passed over in a directory: the ends of names, in place of the usual ones, and regular expressions.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ignored_ends: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ignored_patterns: Vec<String>,
}

/// Like Ansible, this does not trust a working directory that anyone can write to.
pub fn find() -> Option<PathBuf> {
    let named = std::env::var("ANSIBLE_CONFIG").ok().map(|path| expand_home(&path));
    let named = named.map(|path| if path.is_dir() { path.join("ansible.cfg") } else { path });
    let here = std::env::current_dir().ok().filter(|it| it.metadata().is_ok_and(|it| it.permissions().mode() & 2 == 0));
    let usual = [expand_home("~/.ansible.cfg"), "/etc/ansible/ansible.cfg".into()];
    named.into_iter().chain(here.map(|here| here.join("ansible.cfg"))).chain(usual).find(|path| path.is_file())
}

/// The values by section and key.
fn parse<'a>(file: &Path, text: &'a str) -> Result<HashMap<(&'a str, String), String>> {
    let mut values = HashMap::<_, String>::new();
    let mut section = "";
    let mut last = None::<(String, usize)>;
    for (line, number) in text.lines().zip(1..).filter(|(line, _)| !super::ini::is_blank(line)) {
        let code = line.split(" ;").next().unwrap_or_default().trim();
        // The words that are read as flags or numbers may have a `#` comment too.
        let before_hash = code.split(" #").next().unwrap_or_default();
        require_no_stray_byte(before_hash).map_err(|fault| fault.within(format!("{}:{number}", file.display())))?;
        let margin = line.len() - line.trim_start().len();
        let continued = last.clone().filter(|(_, of_key)| margin > *of_key);
        if let Some(value) = continued.and_then(|(key, _)| values.get_mut(&(section, key))) {
            *value += &format!(" {code}");
        } else if let Some((name, _)) = code.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            section = name;
            last = None;
        } else if let Some((key, value)) = code.split_once(['=', ':']) {
            let value = value.trim();
            let unquoted = ['"', '\''].iter().find_map(|quote| value.strip_prefix(*quote)?.strip_suffix(*quote));
            let (key, _) = last.insert((key.trim().to_lowercase(), margin));
            values.insert((section, key.clone()), unquoted.unwrap_or(value).to_owned());
        }
    }
    Ok(values)
}

/// The setting by which Ansible would find an inventory without `-i`, and its paths.
pub fn default_inventory() -> Option<(String, Vec<PathBuf>)> {
    let paths = |list: &str, directory: &Path| -> Option<Vec<PathBuf>> {
        let entries = list.split(',').map(str::trim).filter(|entry| !entry.is_empty());
        Some(entries.map(|entry| directory.join(expand_home(entry))).collect::<Vec<_>>()).filter(|it| !it.is_empty())
    };
    if let Some(paths) = std::env::var("ANSIBLE_INVENTORY").ok().and_then(|list| paths(&list, Path::new(""))) {
        return Some(("$ANSIBLE_INVENTORY".to_owned(), paths));
    }
    let file = find()?;
    let text = Document::read(&file).ok()?.text;
    let list = parse(&file, &text).ok()?.remove(&("defaults", "inventory".to_owned()))?;
    Some((format!("`inventory` in {}", file.display()), paths(&list, file.parent()?)?))
}

impl Defaults {
    pub fn load() -> Result<Self> {
        let path = find().unwrap_or_default();
        let text = if path.is_file() { Document::read(&path)?.text } else { String::new() };
        Self::of(&path, &text, |name| std::env::var(name).ok())
    }

    pub(super) fn of(file: &Path, text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let values = parse(file, text)?;
        let of_environment =
            |name: &str| variable(&format!("ANSIBLE_{}", name.to_uppercase())).filter(|it| !it.is_empty());
        let of_file =
            |section, key: &str| values.get(&(section, key.to_owned())).cloned().filter(|value| !value.is_empty());
        let get = |section, key| of_environment(key).or(of_file(section, key));
        let path = |key| match of_environment(key) {
            Some(path) => std::path::absolute(expand_home(&path)).ok(),
            None => of_file("defaults", key).map(|path| file.with_file_name("").join(expand_home(&path))),
        };
        if get("defaults", "hash_behaviour").as_deref() == Some("merge") {
            tracing::warn!(
                "hash_behaviour=merge is not supported: a mapping with higher precedence replaces the other instead of \
                 merging with it"
            );
        }
        let checking = get("ssh_connection", "host_key_checking").or(of_file("defaults", "host_key_checking"));
        let [checking, sudo] = [checking, get("privilege_escalation", "become")]
            .map(|word| Some(word?.split('#').next()?.trim().to_owned()));
        let list = |text: Option<String>| -> Vec<String> {
            text.iter()
                .flat_map(|it| it.split(','))
                .map(|it| it.trim().to_owned())
                .filter(|it| !it.is_empty())
                .collect()
        };
        let ignored = |variable, key, older| {
            list(of_environment(variable).or(of_file("inventory", key)).or(of_file("defaults", older)))
        };
        let identity = |text: &String| {
            let (id, path) = text.split_once('@').map_or((None, &**text), |(id, path)| (Some(id.to_owned()), path));
            Some(PasswordFile { path: std::path::absolute(expand_home(path)).ok()?, id })
        };
        if let Some(word) = checking.iter().chain(&sudo).find(|word| text::boolean(word).is_none()) {
            return Err(Fault::new(format!("{}: `{word}` is neither true nor false", file.display()))
                .hint("fix `become` or `host_key_checking` in that file, or in the environment"));
        }
        let timeout =
            of_environment("ssh_timeout").or(get("ssh_connection", "timeout")).or(of_file("defaults", "timeout"));
        let timeout = timeout.map(|word| word.split('#').next().unwrap_or_default().trim().parse::<HumanDuration>());
        Ok(Self {
            timeout: timeout.transpose().map_err(|fault| fault.within(format!("{}: `timeout`", file.display())))?,
            user: get("defaults", "remote_user"),
            port: get("defaults", "remote_port"),
            key_file: path("private_key_file"),
            sudo,
            host_key_checking: checking,
            ssh_args: get("ssh_connection", "ssh_args"),
            ssh_common_args: get("ssh_connection", "ssh_common_args"),
            ssh_extra_args: get("ssh_connection", "ssh_extra_args"),
            vault_password_file: path("vault_password_file"),
            vault_identities: list(get("defaults", "vault_identity_list")).iter().filter_map(identity).collect(),
            ignored_ends: ignored("inventory_ignore", "ignore_extensions", "inventory_ignore_extensions"),
            ignored_patterns: ignored("inventory_ignore_regex", "ignore_patterns", "inventory_ignore_patterns"),
        })
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
