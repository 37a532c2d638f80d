//! `kubespray.joined`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Action, Scope};
use crate::formats::nodes;
use crate::model::fault::{Fault, Result};
use crate::model::impact::Impact;
use crate::model::name::HostName;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer, require};
use crate::operations::join::node_object::mark_rebuilt;
use crate::operations::output::{Finding, Output};

/// Requires that Kubespray has joined the host to this cluster, under this cluster's CA.
#[derive(Deserialize, JsonSchema)]
pub struct Joined {
    /// Whether it must be a voter.
    member: bool,
    /// Whether it must run an API server.
    api_server: bool,
    /// Whether it was rebuilt in place. Its Node is then annotated, as by `kubeadm.join`.
    #[serde(default)]
    rebuilt: bool,
}

impl Joined {
    async fn look(&self, cx: &Reader<'_>, host: &HostName) -> Result<()> {
        cx.cluster.forget_all().await;
        if cx.cluster.is_foreign(host).await? {
            return Err(Fault::new(format!("{host} has a different CA, so Kubespray has made it a separate cluster"))
                .hint("rebuild it, make sure that it is last in its inventory groups, and run Kubespray again"));
        }
        let (membership, node) = futures::try_join!(cx.cluster.membership(), cx.cluster.node(host))?;
        let is_voter = membership.healthy_hosts().contains(host);
        let is_control_plane =
            membership.api_hosts.contains(host) && node.as_ref().is_some_and(nodes::is_control_plane);
        require(is_voter || !self.member, || format!("{host} is not a healthy member of etcd"))
            .and(require(is_control_plane || !self.api_server, || format!("{host} is not a control-plane node")))
            .map_err(|fault| fault.hint("run Kubespray's cluster.yml to completion, then resume"))
    }
}

impl Action for Joined {
    const NAME: &str = "kubespray.joined";
    const SCOPE: Scope = Scope::Node;
    const EFFECT: Effect = Effect::Residue;
    const IMPACT: Impact = Impact::AddsMember;
    const IS_INTERNAL: bool = true;
    type Outputs = ();
    type Memo = ();

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<()>> {
        let host = &cx.host()?.name;
        self.look(cx, host).await?;
        Ok(if self.rebuilt && self.api_server {
            Finding::Needed(Change::new("mark its Node as rebuilt"), ())
        } else {
            Finding::settled(format!("{host} has joined"))
        })
    }

    async fn apply(&self, cx: &Writer<'_>, (): &()) -> Result<Output> {
        let host = &cx.host()?.name;
        mark_rebuilt(cx, &nodes::name_of(&cx.cluster.existing_node(host).await?)).await?;
        Ok(Output::new(format!("{host} has joined")))
    }
}
