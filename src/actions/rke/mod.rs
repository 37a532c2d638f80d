//! The repair of RKE's nginx-proxy. It works with the login's own rights, as RKE does.

pub mod confd;
pub mod container;
pub mod image;
pub mod proxies;
pub mod record;
pub mod serves;

use crate::cluster::collect::rke1;
use crate::model::Value;
use crate::model::fault::Result;
use crate::operations::context::{Reader, Writer};
use crate::shell::{Script, script};
use crate::transport::host::Host;

/// Changes something with the host's Docker, with the step's rights.
async fn change(cx: &Writer<'_>, doing: &str, script: Script) -> Result<String> {
    let script = rke1::with_docker(cx.cluster, cx.host()?, script)?;
    cx.change(doing, script.with_root(cx.root).timeout(cx.timeout(600))).await
}

/// What Docker tells of an image; `None` if the host does not have it.
async fn inspect_image(cx: &Reader<'_>, host: &Host, name: &str) -> Result<Option<Value>> {
    let script = script!("scripts/inspect-image.sh", NAME = name);
    let told = host.inspect(rke1::with_docker(cx.cluster, host, script)?).await?;
    Ok(serde_json::from_str(&told.ok(&format!("{}: asking Docker", host.name))?).ok())
}
