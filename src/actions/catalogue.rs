//! Every action by name, with its types erased so that the engine can hold any of them.

use std::sync::LazyLock;

use futures::FutureExt;
use futures::future::LocalBoxFuture;

use super::arguments::parse;
use super::certificates::{kubelet, renew, renewable, served};
use super::control_plane::{assign_roles, restart, server_lists, start, stop};
use super::controller_manager::{in_pod, leads, on_host};
use super::etcd::{
    backup, compact, defrag, disarm, fence, health, member_add, member_promote, member_remove, move_leader,
    one_cluster, order, outcasts, quorum, snapshot,
};
use super::host::{reboot, set_aside, static_pod, systemd, wait, write_file};
use super::kube::{
    api_ready, apply, cordon, delete, drain, drainable, drop_mirror_pods, get, leaders_renew, nodes_ready, patch,
    remove_node, restart_pods, taint, write_test,
};
use super::kubeadm::{
    can_join, can_leave, dependents, differences, endpoint, join, join_worker, preflight, prepare, remove_credentials,
    replaced, repoint_cluster, repoint_host, reset, supported, token,
};
use super::kubelet::{allow, can_start, matches_peers};
use super::kubespray::{join_etcd, joined, put_last};
use super::pod::{runs, why_pending, would_fit};
use super::rbd::{bound, claims, host};
use super::restore::{choose, fenced, finish, rejoin, settle, stage, supersede, swap};
use super::rke::{container, image, proxies, record, serves};
use super::rke2::{causes, forget_password};
use super::upgrade::{done, etcd_members, etcd_storage, hand_edits, install, kubeadm, path};
use super::{Action, Query, Reversible, assert, inventory};
use crate::model::fault::{Fault, Result};
use crate::model::work::{Effect, Finding, Output};
use crate::model::{Value, to_value};
use crate::operations::context::{Reader, Writer};
use crate::spec;

/// Where an action works.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// On the operator's machine.
    Local,
    /// On each of the step's `hosts`, as root if `become` says so.
    Host,
    /// On each of the step's `hosts`, as root.
    HostAsRoot,
    /// On each of the step's `hosts`, as root, and through the cluster's APIs.
    Node,
    /// Through the cluster's APIs.
    Cluster,
}

impl Scope {
    pub fn needs_hosts(self) -> bool {
        matches!(self, Self::Host | Self::HostAsRoot | Self::Node)
    }

    pub fn needs_cluster(self) -> bool {
        matches!(self, Self::Node | Self::Cluster)
    }
}

type Inspect = for<'a> fn(&'a Reader<'a>) -> LocalBoxFuture<'a, Result<Finding>>;

type Perform = for<'a> fn(&'a Writer<'a>, &'a Value) -> LocalBoxFuture<'a, Result<Output>>;

type VerifyUndo = for<'a> fn(&'a Writer<'a>, &'a Value, bool) -> LocalBoxFuture<'a, Result<Output>>;

pub struct Entry {
    pub name: &'static str,
    pub scope: Scope,
    pub effect: Effect,
    pub schema: Value,
    pub inspect: Inspect,
    pub apply: Option<Perform>,
    pub undo: Option<Perform>,
    pub verify_undo: Option<VerifyUndo>,
}

pub static CATALOGUE: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    use Effect::{Commits, Contained, Irreversible, Residue};
    use Scope::{Cluster, Host, HostAsRoot, Local, Node};
    vec![
        query::<assert::Assert>("assert", Local),
        reversible::<write_file::WriteFile>("file.write", Host),
        reversible::<set_aside::SetAside>("file.set_aside", Host),
        reversible::<systemd::Unit>("systemd.unit", HostAsRoot),
        reversible::<static_pod::StaticPod>("static_pod", HostAsRoot),
        one_way::<reboot::Reboot>("host.reboot", HostAsRoot, Irreversible),
        query::<wait::WaitForPort>("wait.port", Host),
        reversible::<inventory::Replace>("inventory.replace", Local),
        query::<health::Health>("etcd.health", Cluster),
        query::<quorum::Quorum>("etcd.quorum", Cluster),
        query::<one_cluster::OneCluster>("etcd.one_cluster", Cluster),
        one_way::<snapshot::Snapshot>("etcd.snapshot", Cluster, Contained),
        one_way::<move_leader::MoveLeader>("etcd.move_leader", Cluster, Residue),
        reversible::<member_add::AddLearner>("etcd.member_add", Cluster),
        one_way::<member_promote::Promote>("etcd.member_promote", Cluster, Irreversible),
        one_way::<member_remove::Remove>("etcd.member_remove", Cluster, Irreversible),
        query::<order::Order>("etcd.order", Cluster),
        query::<outcasts::Outcasts>("etcd.outcasts", Cluster),
        one_way::<backup::Backup>("etcd.backup", Cluster, Contained),
        one_way::<compact::Compact>("etcd.compact", Cluster, Residue),
        one_way::<defrag::Defrag>("etcd.defrag", Node, Residue),
        one_way::<disarm::Disarm>("etcd.disarm", Cluster, Residue),
        reversible::<fence::Fence>("etcd.fence", Node),
        query::<choose::Choose>("restore.choose", Cluster),
        reversible::<stage::Stage>("restore.stage", Node),
        query::<fenced::Fenced>("restore.fenced", Cluster),
        Entry { effect: Commits, ..reversible::<swap::Swap>("restore.swap", Node) },
        one_way::<supersede::Supersede>("restore.supersede", Node, Irreversible),
        one_way::<settle::Settle>("restore.settle", Node, Irreversible),
        one_way::<rejoin::Rejoin>("restore.rejoin", Node, Irreversible),
        one_way::<finish::Finish>("restore.finish", Node, Residue),
        reversible::<stop::Stop>("control_plane.stop", Node),
        one_way::<start::Start>("control_plane.start", Node, Residue),
        one_way::<restart::Restart>("control_plane.restart", Node, Irreversible),
        query::<assign_roles::AssignRoles>("control_plane.places", Cluster),
        reversible::<server_lists::ServerLists>("control_plane.server_lists", Node),
        query::<get::Get>("kube.get", Cluster),
        query::<crate::actions::kube::wait::Wait>("kube.wait", Cluster),
        query::<api_ready::ApiReady>("kube.api_ready", Cluster),
        query::<nodes_ready::NodesReady>("kube.nodes_ready", Cluster),
        query::<leaders_renew::LeadersRenew>("kube.leaders_renew", Cluster),
        query::<drainable::Drainable>("kube.drainable", Cluster),
        reversible::<apply::Apply>("kube.apply", Cluster),
        reversible::<patch::Patch>("kube.patch", Cluster),
        reversible::<delete::Delete>("kube.delete", Cluster),
        reversible::<cordon::Cordon<true>>("kube.cordon", Cluster),
        reversible::<cordon::Cordon<false>>("kube.uncordon", Cluster),
        reversible::<drain::Drain>("kube.drain", Cluster),
        reversible::<taint::Taint>("kube.taint", Cluster),
        one_way::<restart_pods::RestartPods>("kube.restart_pods", Cluster, Residue),
        one_way::<drop_mirror_pods::DropMirrorPods>("kube.drop_mirror_pods", Cluster, Residue),
        one_way::<remove_node::RemoveNode>("kube.remove_node", Cluster, Irreversible),
        one_way::<write_test::WriteTest>("kube.write_test", Cluster, Contained),
        query::<why_pending::WhyPending>("pod.why_pending", Cluster),
        query::<would_fit::WouldFit>("pod.would_fit", Cluster),
        query::<runs::Runs>("pod.runs", Cluster),
        query::<supported::Supported>("kubeadm.supported", Cluster),
        query::<can_leave::CanLeave>("kubeadm.can_leave", Cluster),
        query::<can_join::CanJoin>("kubeadm.can_join", Cluster),
        query::<differences::Differences>("kubeadm.differences", Cluster),
        query::<replaced::Replaced>("kubeadm.replaced", Cluster),
        query::<endpoint::Endpoint>("kubeadm.endpoint", Cluster),
        query::<dependents::Dependents>("kubeadm.dependents", Cluster),
        reversible::<repoint_cluster::RepointCluster>("kubeadm.repoint_cluster", Cluster),
        reversible::<repoint_host::RepointHost>("kubeadm.repoint_host", HostAsRoot),
        reversible::<token::Token>("kubeadm.token", Cluster),
        reversible::<prepare::Prepare>("kubeadm.prepare", Node),
        reversible::<preflight::Preflight>("kubeadm.preflight", Node),
        Entry { effect: Commits, ..reversible::<join::Join>("kubeadm.join", Node) },
        Entry { effect: Commits, ..reversible::<join_worker::JoinWorker>("kubeadm.join_worker", Node) },
        one_way::<reset::Reset>("kubeadm.reset", Node, Irreversible),
        one_way::<remove_credentials::RemoveCredentials>("kubeadm.remove_credentials", Cluster, Irreversible),
        query::<can_start::CanStart>("kubelet.can_start", Node),
        query::<matches_peers::MatchesPeers>("kubelet.matches_peers", Node),
        reversible::<allow::Allow>("kubelet.allow", Node),
        Entry { effect: Commits, ..reversible::<join_etcd::JoinEtcd>("kubespray.join_etcd", Node) },
        one_way::<joined::Joined>("kubespray.joined", Node, Residue),
        one_way::<put_last::PutLast>("kubespray.put_last", Cluster, Residue),
        query::<renewable::Renewable>("certificates.renewable", Cluster),
        reversible::<renew::Renew>("certificates.renew", Node),
        one_way::<kubelet::Kubelet>("certificates.kubelet", Node, Residue),
        query::<served::Served>("certificates.served", Node),
        query::<path::Path>("upgrade.path", Cluster),
        query::<done::Done>("upgrade.done", Cluster),
        query::<etcd_storage::EtcdStorage>("upgrade.etcd_storage", Node),
        query::<etcd_members::EtcdMembers>("upgrade.etcd_members", Node),
        query::<hand_edits::HandEdits>("upgrade.hand_edits", Node),
        reversible::<crate::actions::upgrade::stage::Stage>("upgrade.stage", Node),
        one_way::<kubeadm::Kubeadm>("upgrade.kubeadm", Node, Irreversible),
        one_way::<install::Install>("upgrade.install", Node, Irreversible),
        query::<crate::actions::rbd::supported::Supported>("rbd.supported", Cluster),
        query::<claims::Claims>("rbd.claims", Cluster),
        query::<host::ChooseHost>("rbd.host", Cluster),
        query::<bound::Bound>("rbd.bound", Cluster),
        reversible::<on_host::OnHost>("controller_manager.on_host", HostAsRoot),
        one_way::<in_pod::InPod>("controller_manager.in_pod", HostAsRoot, Residue),
        query::<leads::Leads>("controller_manager.leads", Cluster),
        query::<proxies::Proxies>("rke.proxies", Local),
        reversible::<image::Image>("rke.proxy_image", Host),
        reversible::<container::Recreate>("rke.proxy_container", Host),
        query::<serves::Serves>("rke.proxy_serves", Host),
        reversible::<record::Record>("rke.record_image", Local),
        query::<causes::Causes>("rke2.causes", Cluster),
        reversible::<forget_password::ForgetPassword>("rke2.forget_password", Node),
        query::<crate::actions::rke2::joined::Joined>("rke2.joined", Cluster),
    ]
});

pub fn find(name: &str) -> Option<&'static Entry> {
    CATALOGUE.iter().find(|entry| entry.name == name)
}

/// Every key that can stand as a step's action.
pub fn names() -> Vec<&'static str> {
    std::iter::once(spec::RUN).chain(CATALOGUE.iter().map(|entry| entry.name)).collect()
}

fn query<T: Query>(name: &'static str, scope: Scope) -> Entry {
    let inspect: Inspect =
        |cx| async { parse::<T>(&cx.request.args)?.read(cx).await.map(Finding::Settled) }.boxed_local();
    Entry {
        name,
        scope,
        effect: Effect::ReadOnly,
        schema: schemars::schema_for!(T).to_value(),
        inspect,
        apply: None,
        undo: None,
        verify_undo: None,
    }
}

fn one_way<T: Action>(name: &'static str, scope: Scope, effect: Effect) -> Entry {
    let inspect: Inspect = |cx| {
        async {
            Ok(match parse::<T>(&cx.request.args)?.inspect(cx).await? {
                Finding::Settled(output) => Finding::Settled(output),
                Finding::Needed(change, memo) => Finding::Needed(change, to_value(memo)),
            })
        }
        .boxed_local()
    };
    let apply: Perform =
        |cx, memo| async { parse::<T>(&cx.request.args)?.apply(cx, &recall::<T>(memo)?).await }.boxed_local();
    Entry {
        name,
        scope,
        effect,
        schema: schemars::schema_for!(T).to_value(),
        inspect,
        apply: Some(apply),
        undo: None,
        verify_undo: None,
    }
}

fn reversible<T: Reversible>(name: &'static str, scope: Scope) -> Entry {
    let undo: Perform =
        |cx, memo| async { parse::<T>(&cx.request.args)?.undo(cx, &recall::<T>(memo)?).await }.boxed_local();
    let verify: VerifyUndo = |cx, memo, host_changed_since| {
        async move { parse::<T>(&cx.request.args)?.verify_undo(cx, &recall::<T>(memo)?, host_changed_since).await }
            .boxed_local()
    };
    Entry { undo: Some(undo), verify_undo: Some(verify), ..one_way::<T>(name, scope, Effect::Reversible) }
}

fn recall<T: Action>(memo: &Value) -> Result<T::Memo> {
    serde::Deserialize::deserialize(memo).map_err(|error| {
        Fault::new(format!("the journal's undo data cannot be read: {error}"))
            .hint("use the release that started the run")
    })
}
