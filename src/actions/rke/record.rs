//! `rke.record_image`

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::inspect_image;
use crate::actions::{Action, Reversible, Scope};
use crate::decide::rke1::rke_up_warning;
use crate::inventory::edit::set_proxy_image;
use crate::model::document::Document;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::model::shell::quote;
use crate::model::text;
use crate::model::work::{Change, Diff, Effect};
use crate::operations::context::{Reader, Writer, require};
use crate::operations::local_file;
use crate::operations::output::{Finding, Output};

/// Sets `system_images.nginx_proxy` in the inventory's cluster.yml, once every proxy host has that image. Until then,
/// or if the file cannot be edited, this is a manual follow-up.
#[derive(Deserialize, JsonSchema)]
pub struct Record {
    /// The image's name.
    image: String,
    /// The hosts that will have it by then.
    #[serde(default)]
    given_to: Vec<HostName>,
}

impl Record {
    async fn edit(&self, cx: &Reader<'_>, trusted: &[HostName]) -> Result<(Document, String)> {
        let inventory = &cx.cluster.fleet.inventory;
        if !inventory.is_rke {
            return Err(Fault::new("the inventory is not cluster.yml"));
        }
        let lacks = async |host: &HostName| {
            let image = async { inspect_image(cx, &*cx.cluster.fleet.host(host)?, &self.image).await }.await;
            (!matches!(image, Ok(Some(_)))).then(|| host.clone())
        };
        let hosts: Vec<HostName> = inventory.hosts.keys().map(HostName::new).collect();
        let asked = hosts.iter().filter(|host| inventory.should_run_rke_proxy(host) && !trusted.contains(host));
        let lacking: Vec<HostName> = futures::future::join_all(asked.map(lacks)).await.into_iter().flatten().collect();
        if !lacking.is_empty() {
            return Err(Fault::new(format!(
                "the image was not found on {}; apply this runbook again when those hosts are available",
                text::list(&lacking)
            )));
        }
        let document = Document::read(&inventory.path)?;
        set_proxy_image(&document.text, &self.image).map(|edited| (document, edited))
    }

    fn by_hand(&self, why: &Fault) -> Output {
        Output::new("cluster.yml was not changed").leaving([format!(
            "`rke up` would undo the repair. Once every host except the control-plane nodes has {0}, set \
             system_images.nginx_proxy to it in cluster.yml ({1}). After that, {2}",
            self.image,
            why.message,
            rke_up_warning(None)
        )])
    }
}

impl Action for Record {
    const NAME: &str = "rke.record_image";
    const SCOPE: Scope = Scope::Local;
    const EFFECT: Effect = Effect::Reversible;
    const IS_INTERNAL: bool = true;
    type Outputs = ();
    type Memo = PathBuf;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<PathBuf>> {
        let path = &cx.cluster.fleet.inventory.path;
        Ok(match self.edit(cx, &self.given_to).await {
            Err(why) => Finding::Settled(self.by_hand(&why)),
            Ok((document, edited)) if edited == document.text => Finding::settled("cluster.yml already has this image"),
            Ok((document, edited)) => {
                let diff = Diff::new(path.display().to_string(), &document.text, &edited);
                let mut change = Change::new(format!("set system_images.nginx_proxy to {} in cluster.yml", self.image));
                change.notes.push(rke_up_warning(Some(&document.text)));
                Finding::Needed(change.diff(diff), path.clone())
            }
        })
    }

    async fn apply(&self, cx: &Writer<'_>, path: &PathBuf) -> Result<Output> {
        let edit = self.edit(cx, &[]).await;
        let warning = rke_up_warning(edit.as_ref().ok().map(|(_, edited)| edited.as_str()));
        let written = edit.and_then(|(document, edited)| local_file::write(cx, path, &document, &edited));
        let follow_ups = [
            format!("{warning}. To finish the repair, run:\n  rke up --config {}", quote(&path.to_string_lossy())),
            format!("A host that you add later needs {} too: push it to a registry, or load it there", self.image),
        ];
        Ok(written.map_or_else(
            |why| self.by_hand(&why),
            |()| Output::new(format!("updated {}", path.display())).leaving(follow_ups),
        ))
    }
}

impl Reversible for Record {
    async fn undo(&self, cx: &Writer<'_>, path: &PathBuf) -> Result<Output> {
        let output = local_file::take_back(cx, path)?;
        // The next undo deletes that image, and `rke up` would then break every proxy.
        let text = Document::read(path)?.text;
        let names_it = set_proxy_image(&text, &self.image).is_ok_and(|edited| edited == text);
        require(!names_it, || format!("{} still names {}", path.display(), self.image))
            .map_err(|fault| fault.hint("set system_images.nginx_proxy back by hand, then roll back again"))?;
        Ok(output)
    }
}
