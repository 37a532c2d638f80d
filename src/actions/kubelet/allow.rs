//! `kubelet.allow`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::{Action, Reversible};
use crate::cluster::sections::read_sections;
use crate::decide::node::identity::MatchesHost;
use crate::formats::allow_list;
use crate::model::fault::Result;
use crate::model::work::{Change, Diff, Finding, Output};
use crate::operations::context::{Reader, Writer};

const LOOK: &str = r#"for path in /etc/systemd/system/kubelet.service /etc/systemd/system/kubelet.service.d/*.conf; do
  ! grep -qs '^[[:space:]]*IPAddressAllow=.' "$path" || { printf '\n%s %s\n' "$mark" "$path"; cat "$path"; }
done"#;
/// A reload makes systemd apply the list to the running unit.
const WRITE: &str = r#"copy_aside "$path"; replace_content "$path"; systemctl daemon-reload"#;
const UNDO: &str = r#"restore_copy "$path"; systemctl daemon-reload"#;

/// Adds nodes to `IPAddressAllow=` in kubelet's unit, as Kubespray's `kubelet_systemd_hardening` writes it.
/// Without that, `kubectl logs` and `exec` through a new API server fail. A unit with no such list is left alone.
#[derive(Deserialize, JsonSchema)]
pub struct Allow {
    /// The hosts whose Nodes' addresses are added.
    nodes: Vec<String>,
    /// The addresses to take out.
    #[serde(default)]
    drop: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Edit {
    path: String,
    text: String,
}

impl Action for Allow {
    type Memo = Edit;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Edit>> {
        let Some((path, before)) = read_sections(cx.host()?, LOOK, &[]).await?.into_iter().max() else {
            return Ok(Finding::settled("its kubelet has no allow-list"));
        };
        let mut addresses = Vec::new();
        for host in &self.nodes {
            addresses.extend(cx.cluster.existing_node(host).await?.addresses());
        }
        let text = allow_list::edited(&before, &addresses, &self.drop);
        if text == before {
            return Ok(Finding::settled("its kubelet's allow-list is current"));
        }
        let change = Change::new("update its kubelet's allow-list").diff(Diff::new(&path, &before, &text));
        Ok(Finding::Needed(change, Edit { path, text }))
    }

    async fn apply(&self, cx: &Writer<'_>, edit: &Edit) -> Result<Output> {
        cx.change("editing kubelet's unit", cx.script(WRITE, &[("path", &edit.path)]).stdin(&edit.text)).await?;
        Ok(Output::new(format!("edited {}", edit.path)))
    }
}

impl Reversible for Allow {
    async fn undo(&self, cx: &Writer<'_>, edit: &Edit) -> Result<Output> {
        cx.change("restoring kubelet's unit", cx.script(UNDO, &[("path", &edit.path)])).await?;
        Ok(Output::new(format!("{} is as it was", edit.path)))
    }
}
