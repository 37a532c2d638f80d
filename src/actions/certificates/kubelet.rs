//! `certificates.kubelet`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::day;
use crate::actions::{Action, Scope};
use crate::cluster::collect::{certificates, kubelet};
use crate::decide::node::identity::MatchesHost;
use crate::decide::node::kubelet::ClientCertificate;
use crate::formats::certificate;
use crate::formats::kubeconfig::Kubeconfig;
use crate::layout::paths::{KUBELET_CLIENT_CERTIFICATE, KUBELET_KUBECONFIG, KUBELET_SERVING_CERTIFICATE};
use crate::model::fault::{Fault, Result};
use crate::model::impact::Impact;
use crate::model::name::HostName;
use crate::model::secrets;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer};
use crate::operations::kubeadm_config;
use crate::operations::output::{Finding, Output};
use crate::shell::script;

/// A kubelet that rotates its certificate has done so well before this.
const SOON_SECONDS: f64 = 30.0 * 86400.0;

/// Replaces kubelet's client certificate if it is missing or expires within 30 days, and restarts kubelet. An expiring
/// self-signed serving certificate is moved away, so kubelet regenerates it.
#[derive(Deserialize, JsonSchema)]
pub struct Kubelet {
    /// The control-plane node that signs it.
    issuer: HostName,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Due {
    /// The subject of the client certificate.
    client: Option<String>,
    serving: bool,
}

impl Kubelet {
    /// The certificate and its key. They pass through memory only.
    async fn issue(&self, cx: &Reader<'_>, name: &str) -> Result<String> {
        let mut cluster = kubeadm_config::of_cluster(cx, &*cx.cluster.facts(&self.issuer).await?).await;
        cluster["controlPlaneEndpoint"].take();
        let config = kubeadm_config::for_host(cx, &self.issuer, &cluster).await?;
        let script = cx.for_step(script!("scripts/issue-kubelet.sh", NAME = name).stdin(config));
        let issued = cx.cluster.fleet.host(&self.issuer)?.inspect(script).await?;
        // Its output holds the key, so no fault may quote that.
        let pair = Kubeconfig::parse(&issued.stdout).credentials("").ok_or_else(|| {
            Fault::new(format!(
                "kubeadm on {} cannot issue a certificate for {name}: {}",
                self.issuer,
                issued.stderr.trim()
            ))
        })?;
        secrets::remember(&pair.key);
        Ok(pair.certificate + &pair.key)
    }
}

/// By its Node or, with the API down, as kubelet works it out.
async fn node_name(cx: &Reader<'_>, host: &HostName) -> Result<String> {
    if let Ok(Some(node)) = cx.cluster.node(host).await {
        return Ok(node.name().to_owned());
    }
    let facts = cx.cluster.facts(host).await?;
    Ok(facts.kubelet_flags.get("hostname-override").unwrap_or(&facts.hostname).to_lowercase())
}

impl Action for Kubelet {
    const NAME: &str = "certificates.kubelet";
    const SCOPE: Scope = Scope::Node;
    const EFFECT: Effect = Effect::Residue;
    const IMPACT: Impact = Impact::None;
    type Outputs = ();
    type Memo = Due;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Due>> {
        let host = &cx.host()?.name;
        let all = certificates::read(cx.cluster, host).await?;
        let now = cx.cluster.facts(host).await?.clock();
        let is_due =
            |pem: &&String| certificate::expiry(pem).is_some_and(|end| end.as_second() as f64 - now < SOON_SECONDS);
        let old =
            [KUBELET_KUBECONFIG, KUBELET_CLIENT_CERTIFICATE].into_iter().filter_map(|path| all.get(path)).find(is_due);
        // kubelet appends the CA that it has made up; anybody else's certificate is theirs to renew.
        let is_self_made = |pem: &String| certificate::common_name(pem).is_some_and(|name| name.contains('@'));
        let mut due = Due {
            client: old.and_then(|pem| certificate::common_name(pem)),
            serving: all.get(KUBELET_SERVING_CERTIFICATE).filter(is_due).is_some_and(is_self_made),
        };
        let mut client = old
            .zip(due.client.as_ref())
            .map(|(pem, name)| format!("renew {name}, which expires on {}; ", day(certificate::expiry(pem))));
        if let ClientCertificate::Missing { path } = kubelet::read(cx.cluster, host).await?.certificate {
            let name = format!("system:node:{}", node_name(cx, host).await?);
            client = Some(format!("issue {name}, as {path} is missing; "));
            due.client = Some(name);
        }
        Ok(match (client, due.serving.then_some("back up and regenerate kubelet's serving certificate; ")) {
            (None, None) => Finding::settled("kubelet's certificates need no renewal"),
            (client, serving) => Finding::Needed(
                Change::new(format!("{}{}restart kubelet", client.unwrap_or_default(), serving.unwrap_or_default())),
                due,
            ),
        })
    }

    async fn apply(&self, cx: &Writer<'_>, due: &Due) -> Result<Output> {
        let pair = match &due.client {
            Some(name) => self.issue(cx, name).await?,
            None => String::new(),
        };
        let script =
            script!("scripts/install-kubelet.sh", HAS_CLIENT = due.client.is_some(), RENEWS_SERVING = due.serving);
        cx.change("renewing kubelet's certificate", script.stdin(pair)).await?;
        Ok(Output::new("kubelet runs with new certificates"))
    }
}
