//! `certificates.kubelet`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::day;
use crate::actions::{Action, Scope};
use crate::cluster::collect::{certificates, kubelet};
use crate::decide::node::identity::MatchesHost;
use crate::decide::node::kubelet_credentials::{CredentialProblem, user_of};
use crate::formats::address::{API_PORT, Address};
use crate::formats::kubeconfig;
use crate::formats::{certificate, manifest};
use crate::layout::facts::host::HostFacts;
use crate::layout::kubeadm::config_maps::configured_endpoint;
use crate::layout::kubespray::local_proxy::{LocalProxy, listen_port};
use crate::layout::paths::{KUBELET_CLIENT_CERTIFICATE, KUBELET_KUBECONFIG, KUBELET_SERVING_CERTIFICATE};
use crate::model::fault::{Fault, Result};
use crate::model::impact::Impact;
use crate::model::name::HostName;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer};
use crate::operations::output::{Finding, Output};
use crate::operations::{kubeadm_config, kubelet_certificate};
use crate::shell::script;

/// A kubelet that rotates its certificate has done so well before this.
const SOON_SECONDS: f64 = 30.0 * 86400.0;

/// Replaces kubelet's client certificate if it is missing, wrong or expires within 30 days, and restarts kubelet. A
/// missing or foreign kubeconfig is written again. An expiring self-signed serving certificate is moved away, so
/// kubelet regenerates it.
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
    /// The text of a new kubeconfig, which holds no key.
    #[serde(default)]
    kubeconfig: Option<String>,
}

impl Kubelet {
    /// The CAs that the issuer's API server trusts for clients.
    async fn client_cas(&self, cx: &Reader<'_>, issuer: &HostFacts) -> Result<String> {
        let path =
            issuer.api.as_ref().and_then(|api| manifest::host_path(&api.manifest, api.flags.get("client-ca-file")?));
        let Some(path) = path else { return Ok(String::new()) };
        Ok(cx.cluster.fleet.host(&self.issuer)?.read(&path).await?.unwrap_or_default())
    }
}

/// The kubeconfig that kubeadm leaves on a node that has joined.
async fn new_kubeconfig(cx: &Reader<'_>, facts: &HostFacts, issuer: &HostFacts) -> Result<String> {
    let local_proxy = facts.proxy.as_deref().and_then(LocalProxy::of);
    let server = match (&facts.endpoint, local_proxy) {
        (Some(own), _) => own.clone(),
        (None, Some(proxy)) => {
            let config = cx.host()?.read(&proxy.path).await?.unwrap_or_default();
            Address { host: "localhost".to_owned(), port: listen_port(&config).unwrap_or(API_PORT) }
        }
        (None, None) => {
            let config = kubeadm_config::of_cluster(cx, issuer).await;
            let shared = configured_endpoint(&config).or(issuer.endpoint.clone());
            shared.filter(|endpoint| !endpoint.is_loopback()).ok_or_else(|| {
                Fault::new("the cluster's API endpoint is not known")
                    .hint(format!("copy {KUBELET_KUBECONFIG} from another worker, then try again"))
            })?
        }
    };
    Ok(kubeconfig::with_certificate_file(&server, &issuer.ca, KUBELET_CLIENT_CERTIFICATE))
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
        let facts = cx.facts().await?;
        let now = facts.clock();
        let is_due =
            |pem: &&String| certificate::expiry(pem).is_some_and(|end| end.as_second() as f64 - now < SOON_SECONDS);
        let old =
            [KUBELET_KUBECONFIG, KUBELET_CLIENT_CERTIFICATE].into_iter().filter_map(|path| all.get(path)).find(is_due);
        // kubelet appends the CA that it has made up; anybody else's certificate is theirs to renew.
        let is_self_made = |pem: &String| certificate::common_name(pem).is_some_and(|name| name.contains('@'));
        let mut due = Due {
            client: old.and_then(|pem| certificate::common_name(pem)),
            serving: all.get(KUBELET_SERVING_CERTIFICATE).filter(is_due).is_some_and(is_self_made),
            kubeconfig: None,
        };
        let mut client = old
            .zip(due.client.as_ref())
            .map(|(pem, name)| format!("renew {name}, which expires on {}; ", day(certificate::expiry(pem))));
        let issuer = cx.cluster.facts(&self.issuer).await?;
        let state = kubelet::read(cx.cluster, host).await?;
        let registered = cx.cluster.node(host).await.ok().flatten().map(|node| node.name().to_owned());
        let client_cas = self.client_cas(cx, &issuer).await?;
        if let Some(problem) = CredentialProblem::find(&state, &facts, [&issuer.ca, &client_cas], registered.as_deref())
        {
            let node = registered.or(problem.node_name(&state, &facts)).ok_or_else(|| {
                Fault::new(format!("the API is down, and a cloud provider chooses the node name of {host}"))
                    .hint("give its kubelet that name with --hostname-override, then try again")
            })?;
            let user = user_of(&node);
            client = Some(format!("issue {user}, as {problem}; "));
            due.client = Some(user);
            if problem.needs_kubeconfig() {
                due.kubeconfig = Some(new_kubeconfig(cx, &facts, &issuer).await?);
            }
        }
        Ok(match (client, due.serving.then_some("back up and regenerate kubelet's serving certificate; ")) {
            (None, None) => Finding::settled("kubelet's certificates are valid"),
            (client, serving) => Finding::Needed(
                Change::new(format!("{}{}restart kubelet", client.unwrap_or_default(), serving.unwrap_or_default())),
                due,
            ),
        })
    }

    async fn apply(&self, cx: &Writer<'_>, due: &Due) -> Result<Output> {
        let pair = match &due.client {
            Some(name) => kubelet_certificate::issue(cx, &self.issuer, name).await?,
            None => String::new(),
        };
        let script = script!(
            "scripts/install-kubelet.sh",
            HAS_CLIENT = due.client.is_some(),
            RENEWS_SERVING = due.serving,
            NEW_KUBECONFIG = due.kubeconfig
        );
        cx.change("renewing kubelet's certificate", script.stdin(pair)).await?;
        Ok(Output::new("kubelet runs with new certificates"))
    }
}
