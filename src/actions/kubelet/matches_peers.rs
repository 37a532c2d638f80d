//! `kubelet.matches_peers`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Query, Scope};
use crate::decide::node::setup::configz;
use crate::formats::nodes::{self, node_path};
use crate::layout::paths::KUBELET_UNIT;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::model::{Value, text};
use crate::operations::context::Reader;
use crate::operations::join::preparation::{self, NodeRole};
use crate::operations::output::Output;
use crate::transport::kube::ApiServer;

/// kubelet's answer if `enableDebuggingHandlers` is off.
const DISABLED: u16 = 405;

/// Requires that the kubelet's `/configz` matches that of a peer in the same role. Both are read through the host's own
/// API server, if any, to verify that it reaches the kubelets.
#[derive(Deserialize, JsonSchema)]
pub struct MatchesPeers {
    /// Removed or newly joined hosts, which are not peers.
    #[serde(default)]
    without: Vec<HostName>,
    /// List differences as manual follow-ups instead of failing.
    #[serde(default)]
    accept: bool,
}

struct Settings {
    /// `None` if kubelet does not show them.
    config: Option<Value>,
    version: String,
}

async fn settings(cx: &Reader<'_>, server: &ApiServer, host: &HostName) -> Result<Settings> {
    let node = cx.cluster.existing_node(host).await?;
    let version = nodes::info(&node).kubelet_version;
    let reply = server.get(&format!("{}/proxy/configz", node_path(&nodes::name_of(&node)))).await?;
    if reply.status == DISABLED {
        return Ok(Settings { config: None, version });
    }
    let answer = reply.ok().and_then(|reply| reply.object::<Value>()).map_err(|fault| {
        fault.within(format!("the API server on {} does not reach kubelet on {host}", server.host)).hint(
            "open port 10250 between them; with serverTLSBootstrap, find \
             its request with `kubectl get csr`, and approve it",
        )
    })?;
    Ok(Settings { config: answer.and_then(|mut answer| Some(answer.get_mut("kubeletconfig")?.take())), version })
}

impl Query for MatchesPeers {
    const NAME: &str = "kubelet.matches_peers";
    const SCOPE: Scope = Scope::Node;
    type Outputs = ();

    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        let host = &cx.host()?.name;
        let is_worker = cx.cluster.facts(host).await?.api.is_none();
        let Some((peer, _)) =
            preparation::peers(cx, host, NodeRole::of(is_worker), &self.without).await?.into_iter().next()
        else {
            return Ok(Output::new("it has no peer to be compared with"));
        };
        let look = async || {
            let server = if is_worker { cx.cluster.api().await? } else { cx.cluster.api_on(host).await? };
            futures::try_join!(settings(cx, &server, host), settings(cx, &server, &peer))
        };
        let (own, peers) = cx.wait(120, look).await?;
        let (Some(own_config), Some(peers_config)) = (&own.config, &peers.config) else {
            let follow_up = format!(
                "Compare the kubelet settings of {host} and {peer} by hand, because /configz is disabled. To find the \
                 files, run on both:\n  systemctl cat {KUBELET_UNIT}"
            );
            return Ok(Output::new("the settings could not be compared").leaving([follow_up]));
        };
        let differences = configz::differences(own_config, peers_config, own.version == peers.version);
        if differences.is_empty() {
            return Ok(Output::new(format!("kubelet has the same settings as on {peer}")));
        }
        let problem =
            format!("kubelet on {host} differs from kubelet on {peer}: {}", text::list_some(&differences, 20));
        if self.accept {
            return Ok(Output::new("the differences are accepted")
                .leaving([format!("Fix this difference by hand: {problem}")]));
        }
        Err(Fault::new(problem).hint(format!(
            "compare `systemctl cat {KUBELET_UNIT}` and the files that it names on \
             both, make them match, restart kubelet on {host}, and resume"
        )))
    }
}
