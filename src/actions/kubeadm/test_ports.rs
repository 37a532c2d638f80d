//! `kubeadm.test_ports`

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Action, Scope};
use crate::decide::node::firewall::{self, Connection};
use crate::decide::node::join_cluster_checks;
use crate::decide::node::roles::NodeRoles;
use crate::formats::address::Reach;
use crate::model::fault::{Fault, Result};
use crate::model::impact::Impact;
use crate::model::name::HostName;
use crate::model::text;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer};
use crate::operations::join::joining_node::JoiningNode;
use crate::operations::join::network;
use crate::operations::output::{Finding, Output};
use crate::shell::{one_liner, script};

/// After so many seconds the listener ends by itself, in case its connection is cut silently.
const LIFETIME: u64 = 60;

/// Verifies that the peers can connect to a blank host. It listens for a moment on the ports that the host will serve,
/// with `systemd-socket-activate`. A host with neither role is tested as a worker.
#[derive(Deserialize, JsonSchema)]
pub struct TestPorts {
    /// It will be an etcd member.
    #[serde(default)]
    member: bool,
    /// It will run an API server.
    #[serde(default)]
    api_server: bool,
    /// The hosts being removed.
    #[serde(default)]
    replacing: Vec<HostName>,
}

impl TestPorts {
    async fn connections(&self, cx: &Reader<'_>) -> Result<Vec<Connection>> {
        let host = &cx.host()?.name;
        let (joining, membership) =
            futures::try_join!(JoiningNode::look(cx, host, &self.replacing), cx.cluster.membership())?;
        let peers = join_cluster_checks::peers(&membership, host, &self.replacing);
        network::inbound(cx, &joining, NodeRoles { etcd: self.member, api: self.api_server }, &peers).await
    }
}

fn ports(connections: &[Connection]) -> Vec<String> {
    let ports: BTreeSet<u16> = connections.iter().map(|connection| connection.to.port).collect();
    ports.iter().map(u16::to_string).collect()
}

/// Those that fail once the host listens.
async fn failing(cx: &Reader<'_>, connections: &[Connection]) -> Result<Vec<Connection>> {
    let listens = one_liner!(
        r#"for port in $PORTS; do retry_for 10 port_is_open "$port" || fail_with "port $port is not open"; done"#,
        PORTS = ports(connections).join(" ")
    );
    let started = cx.inspect(listens).await?.ok("starting the listener");
    started.map_err(|fault| fault.hint("run `systemd-socket-activate -l PORT true` there as root to see the cause"))?;
    let results = network::reach_all(cx, connections).await?;
    let failed = connections.iter().zip(results).filter(|(_, result)| *result != Reach::Open);
    Ok(failed.map(|(connection, _)| connection.clone()).collect())
}

impl Action for TestPorts {
    const NAME: &str = "kubeadm.test_ports";
    const SCOPE: Scope = Scope::Node;
    const EFFECT: Effect = Effect::Contained;
    const IMPACT: Impact = Impact::None;
    const IS_INTERNAL: bool = true;
    type Outputs = ();
    type Memo = ();

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<()>> {
        let connections = self.connections(cx).await?;
        if connections.is_empty() {
            return Ok(Finding::settled("there is no port to test"));
        }
        if cx.inspect(one_liner!("socket_listener")).await?.rc != 0 {
            return Ok(Finding::settled("the ports are not tested, because systemd-socket-activate is missing"));
        }
        let ports = text::list(&ports(&connections));
        Ok(Finding::Needed(Change::new(format!("listen on {ports} for a moment, and connect from the peers")), ()))
    }

    async fn apply(&self, cx: &Writer<'_>, (): &()) -> Result<Output> {
        let host = cx.host()?;
        let connections = self.connections(cx).await?;
        let addresses = Vec::from_iter(firewall::listen_addresses(&connections)).join(" ");
        let script = script!("scripts/listen.sh", ADDRESSES = addresses, LIFETIME = LIFETIME);
        // The listener ends with its input, so it does not outlive a run that is killed.
        let (sender, input) = tokio::io::duplex(1);
        let connect = async {
            let failed = failing(cx, &connections).await;
            drop(sender);
            failed
        };
        let (listened, failed) = futures::join!(host.upload(cx.permit, script, input), connect);
        listened?.ok("listening on the ports")?;
        Fault::all(firewall::faults(&host.name, &failed?))?;
        Ok(Output::new(format!("the peers can connect to {}", text::list(&ports(&connections)))))
    }
}
