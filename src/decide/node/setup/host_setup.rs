//! What makes a host a node beyond `kubeadm join`: kubelet's unit and settings, CNI files, sysctls, modules and timers.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::formats::flags::Flags;
use crate::formats::sections::Sections;
use crate::layout::paths::{ADMIN_UNITS, KUBELET_UNIT};

/// Backups store it, so a field is never renamed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeSetup {
    pub architecture: String,
    /// The running kubelet's binary and arguments.
    pub kubelet_command: Vec<String>,
    pub unit: Option<String>,
    pub drop_ins: Vec<String>,
    pub environment_files: Vec<String>,
    pub files: BTreeMap<String, File>,
    /// The files of each enabled timer that an administrator has installed, by the timer's name.
    pub timers: BTreeMap<String, Vec<String>>,
    /// The paths of Kubernetes' binaries. Of those with one name, the one in `$PATH` is first.
    pub binaries: Vec<String>,
    pub cni_plugins: BTreeSet<String>,
    /// Those that files under /etc set at boot.
    pub saved_sysctls: BTreeMap<String, String>,
    pub live_sysctls: BTreeMap<String, Sysctl>,
    pub saved_modules: BTreeSet<String>,
    /// A module that cannot be loaded is left out.
    pub modules: BTreeMap<String, Module>,
    /// containerd's setting, if that is the runtime.
    pub systemd_cgroup: Option<bool>,
    pub has_systemd_resolved: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct File {
    pub mode: String,
    pub content: Content,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    Text(String),
    Binary { sha256: String },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sysctl {
    pub value: String,
    pub is_writable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Module {
    Loaded,
    Available,
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The kernel puts tabs where a file has spaces.
fn words(value: &str) -> String {
    value.split_whitespace().collect::<Vec<_>>().join(" ")
}

impl NodeSetup {
    pub fn text(&self, path: &str) -> Option<&str> {
        match &self.files.get(path)?.content {
            Content::Text(text) => Some(text),
            Content::Binary { .. } => None,
        }
    }

    pub fn kubelet_flags(&self) -> Flags {
        Flags::of_command(&self.kubelet_command)
    }

    /// Whether kubelet's unit was installed by hand or by Kubespray, and not by a package.
    pub fn has_admins_unit(&self) -> bool {
        self.unit.as_ref().is_some_and(|path| path.starts_with(ADMIN_UNITS))
    }

    pub fn parse(sections: &Sections) -> Self {
        let lines =
            |name: &str| sections.get(name).into_iter().flat_map(|text| text.lines()).filter(|it| !it.is_empty());
        let pairs = |name: &str| lines(name).filter_map(|line| line.split_once('='));
        let unit_paths = |property: &str| -> Vec<String> {
            let values = pairs("unit").filter(|(name, _)| name.starts_with(property)).map(|(_, value)| value);
            values.flat_map(str::split_whitespace).filter(|word| word.starts_with('/')).map(str::to_owned).collect()
        };
        let sysctl = |(key, rest): (&str, &str)| {
            let (access, value) = rest.split_at_checked(2)?;
            Some((key.to_owned(), Sysctl { value: words(value), is_writable: access == "rw" }))
        };
        let module = |(name, state): (&str, &str)| {
            (name.to_owned(), if state == "loaded" { Module::Loaded } else { Module::Available })
        };
        let mut setup = Self {
            unit: unit_paths("FragmentPath").pop(),
            drop_ins: unit_paths("DropInPaths")
                .into_iter()
                .filter(|path| path.contains(&format!("/{KUBELET_UNIT}.service.d/")))
                .collect(),
            environment_files: unit_paths("EnvironmentFile"),
            binaries: lines("binaries").map(str::to_owned).collect(),
            cni_plugins: lines("cni-plugins").map(str::to_owned).collect(),
            saved_sysctls: pairs("saved-sysctls").map(|(key, value)| (key.to_owned(), words(value))).collect(),
            live_sysctls: pairs("live-sysctls").filter_map(sysctl).collect(),
            saved_modules: lines("saved-modules").map(str::to_owned).collect(),
            modules: pairs("modules").map(module).collect(),
            systemd_cgroup: lines("systemd-cgroup").next().map(|value| value == "true"),
            has_systemd_resolved: sections.has("resolved"),
            ..Self::default()
        };
        for (heading, body) in sections.iter() {
            let Some((kind, name)) = heading.split_once(' ') else { continue };
            let (mode, rest) = body.split_once('\n').unwrap_or_default();
            let content = match kind {
                "text" => Content::Text(rest.to_owned()),
                "binary" => Content::Binary { sha256: rest.trim().to_owned() },
                _ => {
                    setup.timers.insert(name.to_owned(), lines(heading).map(str::to_owned).collect());
                    continue;
                }
            };
            setup.files.insert(name.to_owned(), File { mode: mode.to_owned(), content });
        }
        setup
    }
}
