//! `etcd.copy_ca_key`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Action, Reversible, Scope};
use crate::model::fault::Result;
use crate::model::impact::Impact;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer, require};
use crate::operations::etcd_ca::EtcdCa;
use crate::operations::output::{Finding, Output};
use crate::shell::one_liner;

/// Copies the key of an external etcd's CA to a member, from the member that has it.
#[derive(Deserialize, JsonSchema)]
pub struct CopyCaKey {}

async fn find_ca(cx: &Reader<'_>) -> Result<EtcdCa> {
    EtcdCa::find(cx, &cx.facts().await?.member(&cx.host()?.name)?.credentials.ca, &[]).await
}

impl Action for CopyCaKey {
    const NAME: &str = "etcd.copy_ca_key";
    const SCOPE: Scope = Scope::Node;
    const EFFECT: Effect = Effect::Reversible;
    const IMPACT: Impact = Impact::None;
    const IS_INTERNAL: bool = true;
    type Outputs = ();
    /// The key's path.
    type Memo = String;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<String>> {
        if cx.facts().await?.has_etcd_ca_key() {
            return Ok(Finding::settled("it has the key"));
        }
        let ca = find_ca(cx).await?;
        Ok(Finding::Needed(Change::new(format!("copy {} from {}", ca.key_path, ca.host)), ca.key_path))
    }

    async fn apply(&self, cx: &Writer<'_>, path: &String) -> Result<Output> {
        cx.change("copying the key", find_ca(cx).await?.install_key()).await?;
        require(cx.facts().await?.has_etcd_ca_key(), || format!("{path} is still missing"))?;
        Ok(Output::new(format!("it has {path}")))
    }
}

impl Reversible for CopyCaKey {
    async fn undo(&self, cx: &Writer<'_>, path: &String) -> Result<Output> {
        let host = &cx.host()?.name;
        cx.cluster.forget_all().await;
        let certificate = cx.facts().await?.member(host)?.credentials.ca.clone();
        let other = EtcdCa::find(cx, &certificate, std::slice::from_ref(host)).await;
        if !other.is_ok_and(|ca| ca.host != *host) {
            return Ok(Output::new(format!("left {path} in place, because no other reachable member has it")));
        }
        cx.change("deleting the copy", one_liner!(r#"rm -f "$FILE""#, FILE = path)).await?;
        Ok(Output::new(format!("deleted the copy of {path}")))
    }
}
