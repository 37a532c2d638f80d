//! Has a control-plane node issue a kubelet's client certificate.

use super::context::Reader;
use super::kubeadm_config;
use crate::formats::kubeconfig::Kubeconfig;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::model::secrets;
use crate::shell::script;

/// The certificate and its key. They pass through memory only.
pub async fn issue(cx: &Reader<'_>, issuer: &HostName, name: &str) -> Result<String> {
    let mut cluster = kubeadm_config::of_cluster(cx, &*cx.cluster.facts(issuer).await?).await;
    cluster["controlPlaneEndpoint"].take();
    let config = kubeadm_config::for_host(cx, issuer, &cluster).await?;
    let script = cx.for_step(script!("scripts/issue-kubelet.sh", NAME = name).stdin(config));
    let issued = cx.cluster.fleet.host(issuer)?.inspect(script).await?;
    // Its output holds the key, so no fault may quote that.
    let pair = Kubeconfig::parse(&issued.stdout).credentials("").ok_or_else(|| {
        Fault::new(format!("kubeadm on {} cannot issue a certificate for {name}: {}", issuer, issued.stderr.trim()))
    })?;
    secrets::remember(&pair.key);
    Ok(pair.certificate + &pair.key)
}
