//! The repair of RKE's nginx-proxy. It works with the login's own rights, as RKE does.

pub mod confd;
pub mod container;
pub mod image;
pub mod proxies;
pub mod record;
pub mod serves;

use crate::cluster::collect::rke1;
use crate::layout::rke1::CONFD;
use crate::model::Value;
use crate::model::fault::Result;
use crate::operations::context::Reader;
use crate::transport::host::{Command, Host};

/// A script that may call the functions for Docker, with the step's rights.
fn script(cx: &Reader<'_>, script: &str, variables: &[(&str, &str)]) -> Result<Command> {
    let (script, variables) = ([include_str!("docker.sh"), script].concat(), [variables, &[("confd", CONFD)]].concat());
    Ok(rke1::with_docker(cx.cluster, cx.host()?, &script, &variables)?.with_root(cx.root).timeout(cx.timeout(600)))
}

/// What Docker tells of an image; `None` if the host does not have it.
async fn inspect_image(cx: &Reader<'_>, host: &Host, name: &str) -> Result<Option<Value>> {
    const LOOK: &str =
        r#"docker version > /dev/null; docker image inspect --format '{{json .}}' -- "$name" 2> /dev/null || :"#;
    let told = host.probe(&rke1::with_docker(cx.cluster, host, LOOK, &[("name", name)])?).await?;
    Ok(serde_json::from_str(&told.ok(&format!("{}: asking Docker", host.name))?).ok())
}
