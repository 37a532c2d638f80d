//! Every action by name, with its types erased so that the engine can hold any of them.

use std::sync::LazyLock;

use futures::FutureExt;
use futures::future::LocalBoxFuture;

use super::arguments::parse;
use super::context::{Reader, Writer};
use super::{
    Action, Query, Reversible, assert, certificates, control_plane, controller_manager, etcd, host, inventory, kube,
    kubeadm, kubelet, kubespray, pod, rbd, restore, rke, rke2, upgrade,
};
use crate::model::fault::{Fault, Result};
use crate::model::work::{Effect, Finding, Output};
use crate::model::{Value, to_value};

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
        reversible::<host::file::WriteFile>("file.write", Host),
        reversible::<host::file::SetAside>("file.set_aside", Host),
        reversible::<host::systemd::Unit>("systemd.unit", HostAsRoot),
        reversible::<host::static_pod::StaticPod>("static_pod", HostAsRoot),
        one_way::<host::reboot::Reboot>("host.reboot", HostAsRoot, Irreversible),
        query::<host::wait::WaitForPort>("wait.port", Host),
        reversible::<inventory::Replace>("inventory.replace", Local),
        query::<etcd::health::Health>("etcd.health", Cluster),
        query::<etcd::quorum::Quorum>("etcd.quorum", Cluster),
        query::<etcd::one_cluster::OneCluster>("etcd.one_cluster", Cluster),
        one_way::<etcd::snapshot::Snapshot>("etcd.snapshot", Cluster, Contained),
        one_way::<etcd::move_leader::MoveLeader>("etcd.move_leader", Cluster, Residue),
        reversible::<etcd::member_add::AddLearner>("etcd.member_add", Cluster),
        one_way::<etcd::member_promote::Promote>("etcd.member_promote", Cluster, Irreversible),
        one_way::<etcd::member_remove::Remove>("etcd.member_remove", Cluster, Irreversible),
        query::<etcd::order::Order>("etcd.order", Cluster),
        query::<etcd::outcasts::Outcasts>("etcd.outcasts", Cluster),
        one_way::<etcd::backup::Backup>("etcd.backup", Cluster, Contained),
        one_way::<etcd::compact::Compact>("etcd.compact", Cluster, Residue),
        one_way::<etcd::defrag::Defrag>("etcd.defrag", Node, Residue),
        one_way::<etcd::disarm::Disarm>("etcd.disarm", Cluster, Residue),
        reversible::<etcd::fence::Fence>("etcd.fence", Node),
        query::<restore::choose::Choose>("restore.choose", Cluster),
        reversible::<restore::stage::Stage>("restore.stage", Node),
        query::<restore::fenced::Fenced>("restore.fenced", Cluster),
        Entry { effect: Commits, ..reversible::<restore::swap::Swap>("restore.swap", Node) },
        one_way::<restore::supersede::Supersede>("restore.supersede", Node, Irreversible),
        one_way::<restore::settle::Settle>("restore.settle", Node, Irreversible),
        one_way::<restore::rejoin::Rejoin>("restore.rejoin", Node, Irreversible),
        one_way::<restore::finish::Finish>("restore.finish", Node, Residue),
        reversible::<control_plane::stop::Stop>("control_plane.stop", Node),
        one_way::<control_plane::start::Start>("control_plane.start", Node, Residue),
        one_way::<control_plane::restart::Restart>("control_plane.restart", Node, Irreversible),
        query::<control_plane::places::Places>("control_plane.places", Cluster),
        reversible::<control_plane::server_lists::ServerLists>("control_plane.server_lists", Node),
        query::<kube::get::Get>("kube.get", Cluster),
        query::<kube::wait::Wait>("kube.wait", Cluster),
        query::<kube::api_ready::ApiReady>("kube.api_ready", Cluster),
        query::<kube::nodes_ready::NodesReady>("kube.nodes_ready", Cluster),
        query::<kube::leaders_renew::LeadersRenew>("kube.leaders_renew", Cluster),
        query::<kube::drain::Drainable>("kube.drainable", Cluster),
        reversible::<kube::apply::Apply>("kube.apply", Cluster),
        reversible::<kube::patch::Patch>("kube.patch", Cluster),
        reversible::<kube::delete::Delete>("kube.delete", Cluster),
        reversible::<kube::cordon::Cordon<true>>("kube.cordon", Cluster),
        reversible::<kube::cordon::Cordon<false>>("kube.uncordon", Cluster),
        reversible::<kube::drain::Drain>("kube.drain", Cluster),
        reversible::<kube::taint::Taint>("kube.taint", Cluster),
        one_way::<kube::restart_pods::RestartPods>("kube.restart_pods", Cluster, Residue),
        one_way::<kube::drop_mirror_pods::DropMirrorPods>("kube.drop_mirror_pods", Cluster, Residue),
        one_way::<kube::remove_node::RemoveNode>("kube.remove_node", Cluster, Irreversible),
        one_way::<kube::write_test::WriteTest>("kube.write_test", Cluster, Contained),
        query::<pod::why_pending::WhyPending>("pod.why_pending", Cluster),
        query::<pod::would_fit::WouldFit>("pod.would_fit", Cluster),
        query::<pod::runs::Runs>("pod.runs", Cluster),
        query::<kubeadm::supported::Supported>("kubeadm.supported", Cluster),
        query::<kubeadm::can_leave::CanLeave>("kubeadm.can_leave", Cluster),
        query::<kubeadm::can_join::CanJoin>("kubeadm.can_join", Cluster),
        query::<kubeadm::differences::Differences>("kubeadm.differences", Cluster),
        query::<kubeadm::replaced::Replaced>("kubeadm.replaced", Cluster),
        query::<kubeadm::endpoint::Endpoint>("kubeadm.endpoint", Cluster),
        query::<kubeadm::dependents::Dependents>("kubeadm.dependents", Cluster),
        reversible::<kubeadm::repoint_cluster::RepointCluster>("kubeadm.repoint_cluster", Cluster),
        reversible::<kubeadm::repoint_host::RepointHost>("kubeadm.repoint_host", HostAsRoot),
        reversible::<kubeadm::token::Token>("kubeadm.token", Cluster),
        reversible::<kubeadm::prepare::Prepare>("kubeadm.prepare", Node),
        reversible::<kubeadm::preflight::Preflight>("kubeadm.preflight", Node),
        Entry { effect: Commits, ..reversible::<kubeadm::join::Join>("kubeadm.join", Node) },
        Entry { effect: Commits, ..reversible::<kubeadm::join_worker::JoinWorker>("kubeadm.join_worker", Node) },
        one_way::<kubeadm::reset::Reset>("kubeadm.reset", Node, Irreversible),
        one_way::<kubeadm::remove_credentials::RemoveCredentials>("kubeadm.remove_credentials", Cluster, Irreversible),
        query::<kubelet::can_start::CanStart>("kubelet.can_start", Node),
        query::<kubelet::matches_peers::MatchesPeers>("kubelet.matches_peers", Node),
        reversible::<kubelet::allow::Allow>("kubelet.allow", Node),
        Entry { effect: Commits, ..reversible::<kubespray::join_etcd::JoinEtcd>("kubespray.join_etcd", Node) },
        one_way::<kubespray::joined::Joined>("kubespray.joined", Node, Residue),
        one_way::<kubespray::put_last::PutLast>("kubespray.put_last", Cluster, Residue),
        query::<certificates::expiry::Renewable>("certificates.renewable", Cluster),
        reversible::<certificates::renew::Renew>("certificates.renew", Node),
        one_way::<certificates::kubelet::Kubelet>("certificates.kubelet", Node, Residue),
        query::<certificates::served::Served>("certificates.served", Node),
        query::<upgrade::path::Path>("upgrade.path", Cluster),
        query::<upgrade::path::Done>("upgrade.done", Cluster),
        query::<upgrade::etcd_storage::EtcdStorage>("upgrade.etcd_storage", Node),
        query::<upgrade::etcd_members::EtcdMembers>("upgrade.etcd_members", Node),
        query::<upgrade::hand_edits::HandEdits>("upgrade.hand_edits", Node),
        reversible::<upgrade::stage::Stage>("upgrade.stage", Node),
        one_way::<upgrade::kubeadm::Kubeadm>("upgrade.kubeadm", Node, Irreversible),
        one_way::<upgrade::install::Install>("upgrade.install", Node, Irreversible),
        query::<rbd::supported::Supported>("rbd.supported", Cluster),
        query::<rbd::claims::Claims>("rbd.claims", Cluster),
        query::<rbd::host::ChooseHost>("rbd.host", Cluster),
        query::<rbd::bound::Bound>("rbd.bound", Cluster),
        reversible::<controller_manager::on_host::OnHost>("controller_manager.on_host", HostAsRoot),
        one_way::<controller_manager::in_pod::InPod>("controller_manager.in_pod", HostAsRoot, Residue),
        query::<controller_manager::leads::Leads>("controller_manager.leads", Cluster),
        query::<rke::proxies::Proxies>("rke.proxies", Local),
        reversible::<rke::image::Image>("rke.proxy_image", Host),
        reversible::<rke::container::Recreate>("rke.proxy_container", Host),
        query::<rke::serves::Serves>("rke.proxy_serves", Host),
        reversible::<rke::record::Record>("rke.record_image", Local),
        query::<rke2::causes::Causes>("rke2.causes", Cluster),
        reversible::<rke2::forget_password::ForgetPassword>("rke2.forget_password", Node),
        query::<rke2::joined::Joined>("rke2.joined", Cluster),
    ]
});

pub fn find(name: &str) -> Option<&'static Entry> {
    CATALOGUE.iter().find(|entry| entry.name == name)
}

/// Every key that can stand as a step's action.
pub fn names() -> Vec<&'static str> {
    std::iter::once(crate::spec::RUN).chain(CATALOGUE.iter().map(|entry| entry.name)).collect()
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
