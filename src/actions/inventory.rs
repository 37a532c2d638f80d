//! `inventory.replace`

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Action, Reversible, Scope};
use crate::inventory::edit;
use crate::layout::kubespray::member_names::Names;
use crate::model::document::Document;
use crate::model::fault::{Fault, Result};
use crate::model::impact::Impact;
use crate::model::name::HostName;
use crate::model::work::{Change, Diff, Effect};
use crate::operations::context::{Reader, Writer};
use crate::operations::local_file;
use crate::operations::output::{Finding, Output};

/// Removes `old` from its cluster groups and adds `new` last in them, keeping comments and layout. If the file cannot
/// be edited, this becomes a manual follow-up.
#[derive(Deserialize, JsonSchema)]
pub struct Replace {
    /// The host to remove. Without it, `new` joins its peers' groups for its role.
    old: Option<HostName>,
    /// Its replacement, which may be the same host. Optional.
    new: Option<HostName>,
    /// The control-plane nodes, or the workers. A custom group that contains them all counts as a cluster group.
    #[serde(default)]
    peers: Vec<HostName>,
    /// `new` is a worker.
    #[serde(default)]
    as_worker: bool,
    /// The `etcd_member_name` to set for each host first, as Kubespray otherwise names members by position.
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
            (Some(old), Some(new)) => format!("replace {old} with {new}"),
            (None, Some(new)) => {
                format!("add {new} to the {}", if self.as_worker { "workers" } else { "control-plane nodes" })
            }
            (Some(old), None) => format!("remove {old} from the cluster's groups"),
            (None, None) => "pin the etcd member names".to_owned(),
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
            Ok(Output::new("the inventory was not changed").leaving([format!("Edit {edit} ({fault})")]))
        }
    }
}

impl Action for Replace {
    const NAME: &str = "inventory.replace";
    const SCOPE: Scope = Scope::Local;
    const EFFECT: Effect = Effect::Reversible;
    const IMPACT: Impact = Impact::None;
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
            Finding::Settled(Output::new("the inventory was not changed").leaving([follow_up]))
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
