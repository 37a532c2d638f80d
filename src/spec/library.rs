//! Finds runbooks: on disk, built in, or in the copy that a run keeps.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::step::Resolver;
use super::{Runbook, runbook};
use crate::local::file::read_verbatim;
use crate::model::document::Document;
use crate::model::fault::{Fault, Result};
use crate::model::text::expand_home;
use crate::model::yaml::{self, Node};

macro_rules! compiled_in {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../../runbooks/", $name, ".yaml")))),*] };
}

/// Those under `parts/` are steps that the others share.
const BUILT_IN: &[(&str, &str)] = compiled_in![
    "replace-master",
    "add-control-plane",
    "restore-etcd-quorum",
    "quarantine-member",
    "repair-member",
    "repair-node",
    "etcd-backup",
    "verify-backup",
    "restore-objects",
    "rebuild-control-plane",
    "etcd-defrag",
    "add-worker",
    "remove-node",
    "rolling-reboot",
    "renew-certificates",
    "upgrade-cluster",
    "repoint-endpoint",
    "reconfigure",
    "change-address",
    "rotate-ca",
    "rotate-encryption-key",
    "controller-manager-on-host",
    "unblock-pending-pod",
    "fix-rke-nginx-proxy",
    "fix-rke2-agent",
    "parts/add-before-removing",
    "parts/admit-control-plane",
    "parts/choose-replacement",
    "parts/drop-old-ca",
    "parts/finish-restore",
    "parts/introduce-control-planes",
    "parts/join-by-kubespray",
    "parts/prepare-control-planes",
    "parts/prove-recovery",
    "parts/reboot-host",
    "parts/reconnect-workers",
    "parts/repoint-clients",
    "parts/restart-control-plane",
    "parts/retire-control-planes",
    "parts/start-rebuilt-node",
    "parts/start-restored-etcd",
    "parts/upgrade-control-plane",
    "parts/upgrade-kubelet"
];
pub const BUILT_IN_PREFIX: &str = "built-in:";
/// Marks a file that a step copies or renders.
const FILE_PREFIX: &str = "file:";
const DEEPEST_USE: usize = 16;

/// The built-in runbooks that an operator runs.
pub fn built_in_names() -> impl Iterator<Item = &'static str> {
    BUILT_IN.iter().map(|(name, _)| *name).filter(|name| !name.starts_with("parts/"))
}

/// The text of a runbook and of all that it uses. The first file is the runbook itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sources(pub IndexMap<String, String>);

impl Sources {
    /// Each runbook's path and text.
    pub fn runbooks(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter(|(key, _)| !key.starts_with(FILE_PREFIX)).map(|(key, text)| (&**key, &**text))
    }

    /// The same for the files that steps copy or render.
    pub fn files(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|(key, text)| Some((key.strip_prefix(FILE_PREFIX)?, &**text)))
    }

    /// The directory of the runbook itself. That of a built-in one is the working directory.
    pub fn directory(&self) -> &Path {
        let main = self.0.keys().next().filter(|key| !key.starts_with(BUILT_IN_PREFIX));
        main.and_then(|key| Path::new(key).parent()).unwrap_or(Path::new(""))
    }
}

/// A run keeps these files in the clear, and its directory is meant to be passed on.
fn require_no_secret(path: &Path, text: &str) -> Result<()> {
    let what = if text.starts_with("$ANSIBLE_VAULT;") {
        "is encrypted with Ansible Vault"
    } else if text.lines().any(|line| line.contains("-----BEGIN ") && line.contains("PRIVATE KEY-----")) {
        "contains a private key"
    } else {
        return Ok(());
    };
    Err(Fault::new(format!("{} {what}, and a run keeps an unencrypted copy of such files", path.display()))
        .hint("put the secret in a `secret` parameter or a vaulted variable, and use that in `content` or a template"))
}

pub struct Library {
    actions: Vec<&'static str>,
    sources: Sources,
    /// Set when only a run's own copy may be read.
    sealed: bool,
    reading: Vec<String>,
    read: HashMap<String, Option<Arc<Runbook>>>,
}

/// What could be read of a runbook, so that later checks can add their faults to the same list.
pub struct Loaded {
    pub runbook: Option<Arc<Runbook>>,
    pub sources: Sources,
    pub faults: Vec<Fault>,
}

impl Library {
    pub fn new(actions: Vec<&'static str>) -> Self {
        Self { actions, sources: Sources::default(), sealed: false, reading: Vec::new(), read: HashMap::new() }
    }

    /// Reads the file at `reference`, or else the built-in runbook of that name.
    pub fn open(mut self, reference: &str) -> Loaded {
        let mut faults = Vec::new();
        let found = self.locate(Some(Path::new("")), reference).map_err(|fault| faults.push(fault));
        let runbook = found.ok().and_then(|key| self.parse(&key, &mut faults));
        Loaded { runbook, sources: self.sources, faults }
    }

    pub fn open_copy(mut self, sources: Sources) -> Loaded {
        let main = sources.0.keys().next().cloned().unwrap_or_default();
        self.sources = sources;
        self.sealed = true;
        self.open(&main)
    }

    fn locate(&mut self, dir: Option<&Path>, reference: &str) -> Result<String> {
        let beside = dir.map(|dir| dir.join(reference).display().to_string());
        let spellings = beside.iter().flat_map(|path| [path.clone(), format!("{path}.yaml")]);
        // A bare name typed on the command line never picks up a look-alike file.
        for key in spellings.take(if self.reading.is_empty() { 1 } else { 2 }) {
            let path = Path::new(&key);
            if !self.sealed && !self.sources.0.contains_key(&key) && path.exists() && !path.is_dir() {
                self.sources.0.insert(key.clone(), Document::read(path)?.text);
            }
            if self.sources.0.contains_key(&key) {
                return Ok(key);
            }
        }
        let name = reference.trim_start_matches(BUILT_IN_PREFIX).trim_end_matches(".yaml");
        let key = format!("{BUILT_IN_PREFIX}{name}.yaml");
        if let Some((_, text)) = BUILT_IN.iter().find(|(known, _)| *known == name && !self.sealed) {
            self.sources.0.insert(key.clone(), (*text).to_owned());
        }
        if self.sources.0.contains_key(&key) {
            return Ok(key);
        }
        let message = format!("`{reference}` is neither a file nor a built-in runbook");
        Err(Fault { message, ..Fault::unknown("runbook", name, built_in_names()) })
    }

    fn parse(&mut self, key: &str, faults: &mut Vec<Fault>) -> Option<Arc<Runbook>> {
        if let Some(known) = self.read.get(key) {
            return known.clone();
        }
        let root = yaml::parse_quotable(key, self.sources.0.get(key)?).map_err(|fault| faults.push(fault)).ok();
        self.reading.push(key.to_owned());
        let runbook = root.and_then(|root| runbook::read(&root, self, faults)).map(Arc::new);
        self.reading.pop();
        self.read.insert(key.to_owned(), runbook.clone());
        runbook
    }
}

impl Resolver for Library {
    fn actions(&self) -> &[&'static str] {
        &self.actions
    }

    fn file(&mut self, path: &str) -> Result<String> {
        let directory = self.reading.last().and_then(|runbook| Path::new(runbook).parent());
        // `~` stays in the key, so that the run's copy is found under any other home.
        let path = directory.filter(|_| !path.starts_with("~/")).unwrap_or(Path::new("")).join(path);
        let key = format!("{FILE_PREFIX}{}", path.display());
        if let Some(text) = self.sources.0.get(&key) {
            return Ok(text.clone());
        }
        if self.sealed {
            return Err(Fault::new(format!("the run has no copy of {}", path.display()))
                .hint("use the version of runbook that started the run"));
        }
        let text = read_verbatim(&expand_home(&path.to_string_lossy()))?;
        require_no_secret(&path, &text)?;
        self.sources.0.insert(key, text.clone());
        Ok(text)
    }

    fn used(&mut self, reference: &Node, faults: &mut Vec<Fault>) -> Option<Arc<Runbook>> {
        let user = self.reading.last().cloned().unwrap_or_default();
        let dir = Path::new(&user).parent().filter(|_| !user.starts_with(BUILT_IN_PREFIX));
        // A built-in runbook finds its neighbours as a file does.
        let built_in_directory = user.strip_prefix(BUILT_IN_PREFIX).and_then(|name| Path::new(name).parent());
        let name = built_in_directory.unwrap_or(Path::new("")).join(reference.text()?);
        let key = self.locate(dir, &name.to_string_lossy()).and_then(|key| {
            if self.reading.contains(&key) || self.reading.len() >= DEEPEST_USE {
                return Err(Fault::new(format!("`{key}` ends up using itself")).hint("break the cycle of `use` steps"));
            }
            Ok(key)
        });
        let key = key.map_err(|fault| faults.push(fault.at(&reference.place))).ok()?;
        self.parse(&key, faults)
    }
}
