//! `etcd.fence`

use std::collections::BTreeSet;
use std::net::IpAddr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::{Action, Reversible, Scope};
use crate::layout::kubespray::ETCD_UNIT;
use crate::layout::paths::KUBELET_UNIT;
use crate::model::fault::Result;
use crate::model::impact::Impact;
use crate::model::name::HostName;
use crate::model::text;
use crate::model::work::{Change, Effect};
use crate::operations::context::{Reader, Writer};
use crate::operations::output::{Finding, Output};
use crate::shell::script;

const DEFAULT_CLIENT_PORT: u16 = 2379;

/// Blocks or unblocks addresses on a host's etcd client port with nft or iptables, across reboots. This stops an API
/// server that was off during a restore from writing to the restored cluster.
#[derive(Deserialize, JsonSchema)]
pub struct Fence {
    /// The IP addresses to block.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    block: Vec<IpAddr>,
    /// The hosts to unblock. If the step runs on one, it gets the others' block list.
    #[serde(default)]
    allow: Vec<HostName>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Addresses {
    before: BTreeSet<String>,
    after: BTreeSet<String>,
    port: u16,
}

fn unit(port: u16) -> String {
    let script = "/bin/sh /etc/runbook/etcd-fence.sh";
    format!(
        "[Unit]\nDescription=Keep API servers from before a restore away from etcd\n\
         After=nftables.service iptables.service firewalld.service\n\
         Before={ETCD_UNIT}.service {KUBELET_UNIT}.service\n\n\
         [Service]\nType=oneshot\nRemainAfterExit=yes\n\
         ExecStart={script} start {port}\nExecStop={script} stop {port}\n\n\
         [Install]\nWantedBy=multi-user.target\n"
    )
}

fn describe(addresses: &BTreeSet<String>) -> String {
    if addresses.is_empty() { "no addresses".to_owned() } else { text::list(&Vec::from_iter(addresses)) }
}

async fn set(cx: &Writer<'_>, addresses: &BTreeSet<String>, port: u16) -> Result<Output> {
    let list = Vec::from_iter(addresses.iter().map(String::as_str)).join("\n");
    let script = script!("scripts/set-fence.sh", ADDRESSES = list, UNIT_TEXT = unit(port));
    let command = cx.command(script.stdin(include_str!("scripts/firewall-rules.sh")))?;
    let exit = cx.run_job(&command).await?;
    exit.ok("setting the fence").map_err(|fault| {
        fault.hint("read `journalctl -u runbook-etcd-fence` there, and check that nftables or iptables is installed")
    })?;
    Ok(Output::new(format!("etcd's firewall blocks {}", describe(addresses))))
}

impl Action for Fence {
    const NAME: &str = "etcd.fence";
    const SCOPE: Scope = Scope::Node;
    const EFFECT: Effect = Effect::Reversible;
    const IMPACT: Impact = Impact::None;
    type Outputs = ();
    type Memo = Addresses;

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<Addresses>> {
        let host = &cx.host()?.name;
        let before = BTreeSet::from_iter(cx.cluster.facts(host).await?.etcd_fence.clone());
        let others = cx.cluster.reachable(cx.cluster.control_hosts()).await;
        let mut after = before.clone();
        after.extend(self.block.iter().map(IpAddr::to_string));
        if self.allow.contains(host) {
            after.extend(others.iter().flat_map(|(_, facts)| facts.etcd_fence.clone()));
        }
        for allowed in &self.allow {
            let identity = cx.cluster.identity(allowed).await?;
            after.retain(|address| !identity.addresses.contains(address) && !identity.interfaces.contains(address));
        }
        after.retain(|address| address.parse::<IpAddr>().is_ok());
        if after == before {
            return Ok(Finding::settled(format!("etcd's firewall blocks {}", describe(&after))));
        }
        let member = others.iter().filter(|(_, facts)| facts.etcd.is_some()).min_by_key(|(other, _)| other != host);
        let port =
            member.and_then(|(_, facts)| facts.etcd.as_ref()).map_or(DEFAULT_CLIENT_PORT, |etcd| etcd.client.port);
        let change = Change::new(format!("set the firewall to block {} on etcd's port {port}", describe(&after)));
        Ok(Finding::Needed(change, Addresses { before, after, port }))
    }

    async fn apply(&self, cx: &Writer<'_>, addresses: &Addresses) -> Result<Output> {
        let follow_up = (!self.block.is_empty()).then(|| {
            format!(
                "The etcd members' firewalls block {}. add-control-plane, replace-master and quarantine-member unblock \
                 the host that they work on. Before you add a blocked host with Kubespray, run on each member:\n  \
                 sudo systemctl disable --now runbook-etcd-fence",
                describe(&addresses.after)
            )
        });
        Ok(set(cx, &addresses.after, addresses.port).await?.leaving(follow_up))
    }
}

impl Reversible for Fence {
    async fn undo(&self, cx: &Writer<'_>, addresses: &Addresses) -> Result<Output> {
        set(cx, &addresses.before, addresses.port).await
    }
}
