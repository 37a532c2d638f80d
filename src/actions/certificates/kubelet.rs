//! `certificates.kubelet`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{day, on_host};
use crate::actions::Action;
use crate::cluster::collect::kubelet;
use crate::decide::node::identity::MatchesHost;
use crate::decide::node::kubelet::ClientCertificate;
use crate::formats::certificate;
use crate::formats::sections::from_base64;
use crate::model::fault::Result;
use crate::model::shell::flag;
use crate::model::work::{Change, Finding, Output};
use crate::model::{secrets, yaml};
use crate::operations::context::{Reader, Writer, require};
use crate::operations::control_plane;
use crate::operations::kubeadm_config::{self, WITH_CONFIG};

/// A kubelet that rotates its certificate has done so well before this.
const SOON_SECONDS: f64 = 30.0 * 86400.0;
const ROTATED: &str = "/var/lib/kubelet/pki/kubelet-client-current.pem";
const EMBEDDED: &str = "/etc/kubernetes/kubelet.conf";
const SERVING: &str = "/var/lib/kubelet/pki/kubelet.crt";
const ISSUE: &str = r#"issue() { "$@" kubeconfig user --config "$config" --org system:nodes --client-name "$name"; }
issue kubeadm || issue kubeadm alpha"#;

/// Gives a kubelet a new client certificate if its own is missing or expires within 30 days, and restarts it. Its self-signed
/// serving certificate is set aside in that case too, and kubelet makes another.
#[derive(Deserialize, JsonSchema)]
pub struct Kubelet {
    /// A control plane, which signs it.
    issuer: String,
}

#[derive(Serialize, Deserialize)]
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
        let command = cx.script(&format!("{WITH_CONFIG}\n{ISSUE}"), &[("name", name)]);
        let command = command.stdin(kubeadm_config::for_host(cx, &self.issuer, &cluster).await?);
        let issued = cx.cluster.fleet.host(&self.issuer)?.probe(&command).await?;
        let config = yaml::parse("", &issued.stdout).map(|root| root.value()).unwrap_or_default();
        let [certificate, key] = ["client-certificate-data", "client-key-data"].map(|field| {
            String::from_utf8_lossy(&from_base64(config["users"][0]["user"][field].as_str().unwrap_or_default()))
                .into_owned()
        });
        secrets::remember(&key);
        // Its output holds the key, so no fault may quote that.
        require(!certificate.is_empty() && !key.is_empty(), || {
            format!("kubeadm on {} cannot issue a certificate for {name}: {}", self.issuer, issued.stderr.trim())
        })
        .map(|()| certificate + &key)
    }
}

/// By its Node or, with the API down, as kubelet works it out.
async fn node_name(cx: &Reader<'_>, host: &str) -> Result<String> {
    if let Ok(Some(node)) = cx.cluster.node(host).await {
        return Ok(node.name().to_owned());
    }
    let facts = cx.cluster.facts(host).await?;
    Ok(facts.kubelet_flags.get("hostname-override").unwrap_or(&facts.hostname).to_lowercase())
}

impl Action for Kubelet {
    type Memo = Due;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Due>> {
        let host = &cx.host()?.name;
        let (all, now) = (on_host(cx, host).await?, cx.cluster.facts(host).await?.clock());
        let is_due =
            |pem: &&String| certificate::expiry(pem).is_some_and(|end| end.as_second() as f64 - now < SOON_SECONDS);
        let old = [EMBEDDED, ROTATED].into_iter().filter_map(|path| all.get(path)).find(is_due);
        // kubelet appends the CA that it has made up; anybody else's certificate is theirs to renew.
        let is_self_made = |pem: &String| certificate::common_name(pem).is_some_and(|name| name.contains('@'));
        let mut due = Due {
            client: old.and_then(|pem| certificate::common_name(pem)),
            serving: all.get(SERVING).filter(is_due).is_some_and(is_self_made),
        };
        let mut client = old
            .zip(due.client.as_ref())
            .map(|(pem, name)| format!("renew {name}, which ends on {}; ", day(certificate::expiry(pem))));
        if let ClientCertificate::Missing { path } = kubelet::read(cx.cluster, host).await?.certificate {
            let name = format!("system:node:{}", node_name(cx, host).await?);
            client = Some(format!("issue {name}, as {path} is missing; "));
            due.client = Some(name);
        }
        Ok(match (client, due.serving.then_some("set its serving certificate aside; ")) {
            (None, None) => Finding::settled("its kubelet's certificates last"),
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
        let variables = [
            ("current", ROTATED),
            ("conf", EMBEDDED),
            ("client", flag(due.client.is_some())),
            ("serving", flag(due.serving)),
        ];
        let command = control_plane::script(cx, include_str!("kubelet.sh"), &variables).await?;
        cx.change("renewing kubelet's certificate", command.stdin(pair)).await?;
        Ok(Output::new("kubelet runs with new certificates"))
    }
}
