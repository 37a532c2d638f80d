//! `control_plane.drop_etcd_servers`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::context::{Reader, Writer};
use crate::actions::{Action, Reversible};
use crate::cluster::address::Address;
use crate::cluster::manifest;
use crate::model::fault::Result;
use crate::model::work::{Change, Diff, Finding, Output};

const FLAG: &str = "etcd-servers";
const PATH: &str = "path=$(manifest_of kube-apiserver)\n";

/// Takes hosts out of the API server's `--etcd-servers`. If none is left, the host's own member takes their place.
#[derive(Deserialize, JsonSchema)]
pub struct DropEtcdServers {
    /// The names and addresses to drop.
    addresses: Vec<String>,
}

impl Action for DropEtcdServers {
    /// The new manifest.
    type Memo = String;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<String>> {
        let host = &cx.host()?.name;
        let facts = cx.cluster.facts(host).await?;
        let Some(api) = &facts.api else { return Ok(Finding::settled("it has no API server")) };
        let is_dropped = |url: &&str| Address::parse(url).is_ok_and(|server| self.addresses.contains(&server.host));
        let (dropped, kept): (Vec<&str>, Vec<&str>) =
            api.flags.get(FLAG).unwrap_or_default().split(',').partition(is_dropped);
        if dropped.is_empty() {
            return Ok(Finding::settled(format!("--{FLAG} names none of them")));
        }
        let servers = if kept.is_empty() { facts.stacked_etcd(host)?.client.url() } else { kept.join(",") };
        let edited = manifest::with_flag(&api.manifest, FLAG, Some(&servers), FLAG)?;
        let diff = Diff::new("kube-apiserver.yaml", &api.manifest, &edited);
        Ok(Finding::Needed(Change::new(format!("drop {}", dropped.join(", "))).diff(diff), edited))
    }

    async fn apply(&self, cx: &Writer<'_>, edited: &String) -> Result<Output> {
        let command = super::script(cx, &format!(r#"{PATH}copy_aside "$path"; replace_content "$path""#), &[]);
        super::change(cx, "editing the manifest", command.stdin(edited)).await?;
        Ok(Output::new(format!("edited --{FLAG}")))
    }
}

impl Reversible for DropEtcdServers {
    async fn undo(&self, cx: &Writer<'_>, _: &String) -> Result<Output> {
        super::change(cx, "restoring the manifest", super::script(cx, &format!(r#"{PATH}restore_copy "$path""#), &[]))
            .await?;
        Ok(Output::new(format!("--{FLAG} is as it was")))
    }
}
