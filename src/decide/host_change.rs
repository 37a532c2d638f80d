//! New files for one host, and what must restart to read them.

use std::collections::{BTreeMap, BTreeSet};

use crate::layout::kubeadm::PODS;
use crate::model::text;
use crate::model::work::{Change, Diff};

/// The text of a host's files, by path. Some are keys, so it is never journalled.
pub type Files = BTreeMap<String, String>;

#[derive(Clone, PartialEq, Eq)]
pub enum NewFile {
    Content(Vec<u8>),
    Link(String),
    Removed,
}

/// It has no `Debug`, because it may hold keys.
#[derive(Default)]
pub struct HostChange {
    /// What it achieves.
    pub summary: String,
    pub files: BTreeMap<String, NewFile>,
    pub diffs: Vec<Diff>,
    /// The static pods to restart. kubelet restarts with them.
    pub pods: BTreeSet<&'static str>,
    pub restarts_kubelet: bool,
    pub follow_ups: Vec<String>,
    /// It is for a plan, and its files depend on an earlier step.
    pub is_outline: bool,
}

impl HostChange {
    pub fn new(summary: impl Into<String>) -> Self {
        Self { summary: summary.into(), ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && !self.restarts_kubelet && !self.is_outline
    }

    /// Writes the file unless `present` has it so already. The plan shows only its path.
    pub fn write(&mut self, present: &Files, path: &str, text: &str) {
        if present.get(path).is_none_or(|own| own != text) {
            self.files.insert(path.to_owned(), NewFile::Content(text.into()));
        }
    }

    /// The same, with a diff in the plan.
    pub fn edit(&mut self, present: &Files, path: &str, text: &str) {
        let before = present.get(path).map_or("", String::as_str);
        if before != text {
            self.diffs.push(Diff::new(path, before, text));
            self.write(present, path, text);
        }
    }

    pub fn remove(&mut self, present: &Files, path: &str) {
        if present.contains_key(path) {
            self.files.insert(path.to_owned(), NewFile::Removed);
        }
    }

    pub fn pods_in_starting_order(&self) -> Vec<&'static str> {
        PODS.into_iter().filter(|pod| self.pods.contains(pod)).collect()
    }

    /// Keys come first and links last. If the host loses power, a new certificate or link then means that all is there.
    pub fn files_in_writing_order(&self) -> Vec<(&String, &NewFile)> {
        let mut files = Vec::from_iter(&self.files);
        files.sort_by_key(|(path, file)| (!matches!(file, NewFile::Content(_)), !path.ends_with(".key")));
        files
    }

    pub fn describe(&self) -> Change {
        let mut summary = self.summary.clone();
        let mut restarted = self.pods_in_starting_order();
        restarted.extend((self.restarts_kubelet || !restarted.is_empty()).then_some("kubelet"));
        if !restarted.is_empty() {
            summary += &format!("; restart {}", text::list(&restarted));
        }
        let without_diff = self.files.iter().filter(|(path, _)| self.diffs.iter().all(|diff| diff.target != **path));
        summary.extend(without_diff.map(|(path, file)| match file {
            NewFile::Removed => format!("\nset aside {path}"),
            NewFile::Content(_) | NewFile::Link(_) => format!("\nwrite {path}"),
        }));
        Change { diffs: self.diffs.clone(), ..Change::new(summary) }
    }
}
