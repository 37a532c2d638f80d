//! `certificates.served`

use schemars::JsonSchema;
use serde::Deserialize;

use super::day;
use crate::actions::{Query, Scope};
use crate::formats::address::Address;
use crate::formats::flags::Flags;
use crate::formats::{certificate, manifest};
use crate::layout::etcd::EtcdDeployment;
use crate::model::fault::{Fault, Result};
use crate::operations::context::{Reader, require};
use crate::operations::output::Output;
use crate::transport::tls::Dialer;

/// Waits until a host's API server and etcd pod serve the certificates that are on disk.
#[derive(Deserialize, JsonSchema)]
pub struct Served {}

async fn compare(cx: &Reader<'_>, dialer: Dialer, manifest: &str, flags: &Flags, flag: &str) -> Result<String> {
    let port = dialer.port;
    let inside = flags.get(flag).unwrap_or_default();
    let path = manifest::host_path(manifest, inside).unwrap_or(inside.to_owned());
    let pem = cx.host()?.read(&path).await?.ok_or_else(|| Fault::new(format!("--{flag} names no file")))?;
    let live = dialer.dial().await?.server_certificate();
    require(live.is_some() && live == certificate::der(&pem), || format!("port {port} does not serve {path}"))?;
    Ok(format!("{port} until {}", day(certificate::expiry(&pem))))
}

impl Query for Served {
    const NAME: &str = "certificates.served";
    const SCOPE: Scope = Scope::Node;
    type Outputs = ();

    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        let host = &cx.host()?.name;
        let look = async || {
            let facts = cx.cluster.facts(host).await?;
            let mut ports = Vec::new();
            if facts.standalone_member().is_none() {
                let api = facts.api.as_ref().ok_or_else(|| Fault::new(format!("{host} has no API server")))?;
                let dialer = cx.cluster.api_dialer(host, None).await?;
                ports.push(compare(cx, dialer, &api.manifest, &api.flags, "tls-cert-file").await?);
            }
            if let Some(etcd) = facts.etcd.as_ref().filter(|etcd| etcd.deployment != EtcdDeployment::Systemd) {
                for (to, flag) in
                    [(etcd.client.clone(), "cert-file"), (Address::parse(&etcd.peer_url)?, "peer-cert-file")]
                {
                    let dialer = Dialer::new(
                        cx.cluster.fleet.host(host)?,
                        (&to.host, to.port),
                        &to.host,
                        &etcd.credentials,
                        "http/1.1",
                    )?;
                    ports.push(compare(cx, dialer, &etcd.settings, &etcd.flags, flag).await?);
                }
            }
            Ok(Output::new(format!("these ports serve the certificates that are on disk: {}", ports.join(", "))))
        };
        cx.wait(180, look).await
    }
}
