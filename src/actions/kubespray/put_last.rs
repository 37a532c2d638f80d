//! `kubespray.put_last`

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Action, Scope};
use crate::inventory::edit;
use crate::layout::kubespray::etcd_service::CA_KEY;
use crate::layout::kubespray::member_names::{self, Names};
use crate::model::document::Document;
use crate::model::fault::{Fault, Result};
use crate::model::impact::Impact;
use crate::model::name::HostName;
use crate::model::text;
use crate::model::work::{Change, Diff, Effect};
use crate::operations::context::{Reader, Writer};
use crate::operations::local_file::rewrite;
use crate::operations::output::{Finding, Output};

/// On Kubespray, moves removed hosts to the end of their groups, and pins the member names. A host that is rebuilt
/// while first would get its own CA. If the file cannot be edited, this becomes a manual follow-up.
#[derive(Deserialize, JsonSchema)]
pub struct PutLast {
    /// The removed hosts.
    hosts: Vec<HostName>,
    /// Only print the change.
    #[serde(default)]
    print_only: bool,
}

impl PutLast {
    fn edit(&self, cx: &Reader<'_>, etcd_member_names: &Names) -> Result<(PathBuf, Document, String)> {
        let file = edit::File::of(&cx.cluster.fleet.inventory)?;
        let document = Document::read(file.path())?;
        let pinned = edit::set_member_names(&file, &document.text, etcd_member_names)?;
        let edited =
            self.hosts.iter().try_fold(pinned, |text, host| edit::replace_host(&file, &text, host, host, &[]))?;
        Ok((file.path().to_owned(), document, edited))
    }

    /// The host that becomes first in `etcd`, if it lacks the CA's key.
    async fn keyless_first(&self, cx: &Reader<'_>) -> Option<HostName> {
        let first = cx.cluster.fleet.inventory.etcd_hosts().into_iter().find(|host| !self.hosts.contains(host))?;
        (!cx.cluster.facts(&first).await.ok()?.service_member()?.has_ca_key).then_some(first)
    }

    fn by_hand(&self, cx: &Reader<'_>, etcd_member_names: &Names, why: &Fault) -> Output {
        let file = cx.cluster.fleet.inventory.path.display();
        let hosts = text::list(&self.hosts);
        let etcd_member_names = edit::describe_member_names(etcd_member_names);
        let follow_up = format!(
            "Edit {file} before Kubespray runs again: {etcd_member_names}put {hosts} last in the groups ({why})"
        );
        Output::new("the inventory was not changed").leaving([follow_up])
    }
}

impl Action for PutLast {
    const NAME: &str = "kubespray.put_last";
    const SCOPE: Scope = Scope::Cluster;
    const EFFECT: Effect = Effect::Residue;
    const IMPACT: Impact = Impact::None;
    const IS_INTERNAL: bool = true;
    type Outputs = ();
    /// The pins.
    type Memo = Names;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Names>> {
        let inventory = &cx.cluster.fleet.inventory;
        let mut members = Names::new();
        let mut is_kubesprays = false;
        for host in cx.cluster.control_hosts().into_iter().filter(|host| !self.hosts.contains(host)) {
            let Ok(facts) = cx.cluster.facts(&host).await else { continue };
            is_kubesprays |= facts.layout.is_kubespray();
            members.extend(facts.service_member().map(|etcd| (host, etcd.name.clone())));
        }
        if !is_kubesprays || self.hosts.is_empty() {
            return Ok(Finding::settled("the inventory's order needs no change"));
        }
        let mut named = inventory.etcd_hosts();
        named.retain(|host| self.hosts.contains(host) && !members.is_empty());
        let chosen = member_names::choose(inventory, &members, &self.hosts, &named);
        let etcd_member_names = member_names::to_write(inventory, &members, &self.hosts, &chosen);
        Ok(match self.edit(cx, &etcd_member_names) {
            Ok((_, document, edited)) if edited == document.text => Finding::settled("the inventory needs no change"),
            Ok(_) if self.print_only => {
                Finding::Settled(self.by_hand(cx, &etcd_member_names, &Fault::new("as you asked")))
            }
            Ok((path, document, edited)) => {
                let diff = Diff::new(path.display().to_string(), &document.text, &edited);
                Finding::Needed(
                    Change::new(format!("put {} last in the inventory's groups", text::list(&self.hosts))).diff(diff),
                    etcd_member_names,
                )
            }
            Err(fault) => Finding::Settled(self.by_hand(cx, &etcd_member_names, &fault)),
        })
    }

    async fn apply(&self, cx: &Writer<'_>, etcd_member_names: &Names) -> Result<Output> {
        let keyless = self.keyless_first(cx).await;
        let write = |(path, document, edited): (PathBuf, Document, String)| {
            rewrite(&path, &document.encode(&edited)).and(Ok(path))
        };
        let output = match self.edit(cx, etcd_member_names).and_then(write) {
            Ok(path) => Output::new(format!("updated {}", path.display())),
            Err(fault) => self.by_hand(cx, etcd_member_names, &fault),
        };
        Ok(output
            .leaving(keyless.map(|host| format!("Copy etcd's {CA_KEY} to {host}, or Kubespray will create a new CA"))))
    }
}
