//! `inventory.replace`

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Action, Reversible, Scope};
use crate::inventory::edit;
use crate::layout::kubespray::member_names::Names;
use crate::model::document::Document;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::model::work::{Change, Diff, Effect};
use crate::operations::context::{Reader, Writer};
use crate::operations::local_file;
use crate::operations::output::{Finding, Output};

/// Puts `new` last in the cluster's groups of `old`, and takes `old` out of them, keeping comments and layout.
/// If the file cannot be edited, the change is left for a person.
#[derive(Deserialize, JsonSchema)]
pub struct Replace {
    /// The host that leaves. With none, `new` joins the groups of its kind that list a peer.
    old: Option<HostName>,
    /// The host that takes its place; it may be the same. With none, `old` only leaves.
    new: Option<HostName>,
    /// The control planes, or the workers.
    /// A group of the site's own naming counts as the cluster's if it holds them all.
    #[serde(default)]
    peers: Vec<HostName>,
    /// `new` is a worker.
    #[serde(default)]
    as_worker: bool,
    /// The `etcd_member_name` to give each of these hosts first, as Kubespray otherwise names members by position.
    #[serde(default)]
    #[schemars(with = "std::collections::BTreeMap<String, String>")]
    #[serde(rename = "pins")]
    etcd_member_names: Names,
    /// Fail if the file cannot be edited.
    #[serde(default)]
    required: bool,
    /// Only print the change.
    #[serde(default)]
    print_only: bool,
}

impl Replace {
    fn edit(&self, cx: &Reader<'_>) -> Result<(PathBuf, Document, String)> {
        let file = edit::File::of(&cx.cluster.fleet.inventory)?;
        let document = Document::read(file.path())?;
        let is_other = |peer: &&HostName| ![self.new.as_ref(), self.old.as_ref()].contains(&Some(*peer));
        let peers: Vec<HostName> = self.peers.iter().filter(is_other).cloned().collect();
        let pinned = edit::set_member_names(&file, &document.text, &self.etcd_member_names)?;
        let edited = match (&self.old, &self.new) {
            (Some(old), Some(new)) => edit::replace_host(&file, &pinned, old, new, &peers)?,
            (None, Some(new)) => edit::add_host(&file, &pinned, new, &peers, self.as_worker)?,
            (Some(old), None) => edit::remove_host(&file, &pinned, old)?,
            (None, None) => pinned,
        };
        Ok((file.path().to_owned(), document, edited))
    }

    fn summary(&self) -> String {
        match (&self.old, &self.new) {
            (Some(old), Some(new)) => format!("put {new} in the place of {old}"),
            (None, Some(new)) => {
                format!("put {new} among the {}", if self.as_worker { "workers" } else { "control planes" })
            }
            (Some(old), None) => format!("take {old} out of the cluster's groups"),
            (None, None) => "pin the members' names".to_owned(),
        }
    }

    fn by_hand(&self, path: &Path, fault: &Fault) -> Result<Output> {
        let last = self.new.as_ref().map(|new| format!(", with {new} last in each group")).unwrap_or_default();
        let edit = format!(
            "{} by hand: {}{}{last}",
            path.display(),
            edit::describe_member_names(&self.etcd_member_names),
            self.summary()
        );
        if self.required {
            Err(Fault::new(format!("the inventory cannot be updated: {fault}")).hint(format!("edit {edit}")))
        } else {
            Ok(Output::new("the inventory is left as it is").leaving([format!("Edit {edit} ({fault})")]))
        }
    }
}

impl Action for Replace {
    const NAME: &str = "inventory.replace";
    const SCOPE: Scope = Scope::Local;
    const EFFECT: Effect = Effect::Reversible;
    type Outputs = ();
    type Memo = PathBuf;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<PathBuf>> {
        let (path, document, edited) = match self.edit(cx) {
            Ok(found) => found,
            Err(fault) => return self.by_hand(&cx.cluster.fleet.inventory.path, &fault).map(Finding::Settled),
        };
        let diff = Diff::new(path.display().to_string(), &document.text, &edited);
        Ok(if edited == document.text {
            Finding::settled("the inventory needs no change")
        } else if self.print_only {
            let follow_up = format!("Make this change to {}:\n{}", diff.target, diff.unified.trim_end());
            Finding::Settled(Output::new("the inventory is left as it is").leaving([follow_up]))
        } else {
            Finding::Needed(Change::new(self.summary()).diff(diff), path)
        })
    }

    async fn apply(&self, cx: &Writer<'_>, path: &PathBuf) -> Result<Output> {
        let written = self.edit(cx).and_then(|(_, document, edited)| local_file::write(cx, path, &document, &edited));
        written.map_or_else(
            |fault| self.by_hand(path, &fault),
            |()| Ok(Output::new(format!("updated {}", path.display()))),
        )
    }
}

impl Reversible for Replace {
    async fn undo(&self, cx: &Writer<'_>, path: &PathBuf) -> Result<Output> {
        local_file::take_back(cx, path)
    }
}
