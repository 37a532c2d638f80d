//! `kubelet.allow`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::{Action, Reversible, Scope};
use crate::decide::node::identity::MatchesHost;
use crate::formats::allow_list;
use crate::model::fault::Result;
use crate::model::impact::Impact;
use crate::model::work::{Change, Diff, Effect};
use crate::operations::context::{Reader, Writer};
use crate::operations::output::{Finding, Output};
use crate::shell::{one_liner, script};

/// Adds nodes to `IPAddressAllow=` in kubelet's unit, as Kubespray's `kubelet_systemd_hardening` writes it.
/// Without that, `kubectl logs` and `exec` through a new API server fail. A unit with no such list is left alone.
#[derive(Deserialize, JsonSchema)]
pub struct Allow {
    /// The hosts whose Nodes' addresses are added.
    nodes: Vec<String>,
    /// The addresses to remove.
    #[serde(default)]
    drop: Vec<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Edit {
    path: String,
    text: String,
}

impl Action for Allow {
    const NAME: &str = "kubelet.allow";
    const SCOPE: Scope = Scope::Node;
    const EFFECT: Effect = Effect::Reversible;
    const IMPACT: Impact = Impact::None;
    type Outputs = ();
    type Memo = Edit;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Edit>> {
        let files = cx.host()?.sections(script!("scripts/allow-lists.sh")).await?;
        let Some((path, before)) = files.iter().last() else {
            return Ok(Finding::settled("its kubelet has no allow-list"));
        };
        let mut addresses = Vec::new();
        for host in &self.nodes {
            addresses.extend(cx.cluster.existing_node(host).await?.addresses());
        }
        let text = allow_list::edited(before, &addresses, &self.drop);
        if text == before {
            return Ok(Finding::settled("its kubelet's allow-list is current"));
        }
        let change = Change::new("update its kubelet's allow-list").diff(Diff::new(path, before, &text));
        Ok(Finding::Needed(change, Edit { path: path.to_owned(), text }))
    }

    async fn apply(&self, cx: &Writer<'_>, edit: &Edit) -> Result<Output> {
        // A reload makes systemd apply the list to the running unit.
        let script =
            one_liner!(r#"copy_aside "$FILE"; replace_content "$FILE"; systemctl daemon-reload"#, FILE = edit.path);
        cx.change("editing kubelet's unit", script.stdin(&edit.text)).await?;
        Ok(Output::new(format!("edited {}", edit.path)))
    }
}

impl Reversible for Allow {
    async fn undo(&self, cx: &Writer<'_>, edit: &Edit) -> Result<Output> {
        let script = one_liner!(r#"restore_copy "$FILE"; systemctl daemon-reload"#, FILE = edit.path);
        cx.change("restoring kubelet's unit", script).await?;
        Ok(Output::new(format!("restored {}", edit.path)))
    }
}
