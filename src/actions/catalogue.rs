//! Every action by name, with its types erased so that the engine can hold any of them.

use std::sync::LazyLock;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;

use super::arguments::parse;
use super::{
    Action, Query, Reversible, Scope, address, assert, backup, ca, certificates, control_plane, controller_manager,
    encryption, etcd, host, inventory, kube, kubeadm, kubelet, kubespray, pod, rbd, rebuild, restore, rke, rke2,
    upgrade,
};
use crate::model::Value;
use crate::model::fault::{Fault, Result};
use crate::model::impact::Impact;
use crate::model::work::{Effect, Finding, Output};
use crate::operations::context::{Reader, Writer};
use crate::spec;

type Inspect = for<'a> fn(&'a Reader<'a>) -> LocalBoxFuture<'a, Result<Finding>>;
type Perform = for<'a> fn(&'a Writer<'a>, &'a Value) -> LocalBoxFuture<'a, Result<Output>>;
type VerifyUndo = for<'a> fn(&'a Writer<'a>, &'a Value, bool) -> LocalBoxFuture<'a, Result<Output>>;

pub struct Entry {
    pub name: &'static str,
    pub scope: Scope,
    pub effect: Effect,
    pub is_internal: bool,
    /// The JSON Schema of its arguments.
    pub schema: Value,
    /// That of its outputs.
    pub outputs: fn() -> Value,
    #[cfg(test)]
    memo: Option<fn() -> Value>,
    /// Its impact whatever its arguments are.
    pub impact: Impact,
    /// `None` if these arguments are not valid.
    pub impact_with: fn(&Value) -> Option<Impact>,
    pub inspect: Inspect,
    pub apply: Option<Perform>,
    pub undo: Option<Perform>,
    pub verify_undo: Option<VerifyUndo>,
}

pub static CATALOGUE: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    vec![
        query::<assert::Assert>(),
        reversible::<host::write_file::WriteFile>(),
        reversible::<host::set_aside::SetAside>(),
        reversible::<host::systemd::Unit>(),
        reversible::<host::static_pod::StaticPod>(),
        one_way::<host::reboot::Reboot>(),
        query::<host::wait::WaitForPort>(),
        reversible::<inventory::Replace>(),
        query::<etcd::health::Health>(),
        query::<etcd::quorum::Quorum>(),
        query::<etcd::one_cluster::OneCluster>(),
        one_way::<etcd::snapshot::Snapshot>(),
        one_way::<etcd::move_leader::MoveLeader>(),
        reversible::<etcd::member_add::AddLearner>(),
        one_way::<etcd::member_promote::Promote>(),
        one_way::<etcd::member_remove::Remove>(),
        one_way::<etcd::member_rejoin::Rejoin>(),
        query::<etcd::repairable::Repairable>(),
        reversible::<etcd::copy_ca_key::CopyCaKey>(),
        reversible::<etcd::prepare_host::PrepareHost>(),
        reversible::<etcd::join_host::JoinHost>(),
        query::<etcd::order::Order>(),
        query::<etcd::outcasts::Outcasts>(),
        one_way::<etcd::backup::Backup>(),
        one_way::<backup::verify::Verify>(),
        reversible::<backup::restore_objects::RestoreObjects>(),
        one_way::<etcd::compact::Compact>(),
        one_way::<etcd::defrag::Defrag>(),
        one_way::<etcd::disarm::Disarm>(),
        reversible::<etcd::fence::Fence>(),
        query::<restore::choose::Choose>(),
        reversible::<restore::stage::Stage>(),
        query::<restore::fenced::Fenced>(),
        reversible::<restore::swap::Swap>(),
        one_way::<restore::supersede::Supersede>(),
        one_way::<restore::settle::Settle>(),
        one_way::<restore::rejoin::Rejoin>(),
        one_way::<restore::finish::Finish>(),
        query::<rebuild::choose::Choose>(),
        reversible::<rebuild::install::Install>(),
        one_way::<rebuild::nodes::ReplaceNodes>(),
        query::<rebuild::endpoint::AwaitEndpoint>(),
        reversible::<control_plane::stop::Stop>(),
        one_way::<control_plane::start::Start>(),
        one_way::<control_plane::restart::Restart>(),
        query::<control_plane::health::Health>(),
        query::<control_plane::assign_roles::AssignRoles>(),
        reversible::<control_plane::server_lists::ServerLists>(),
        reversible::<control_plane::keepalived::StartKeepalived>(),
        query::<kube::get::Get>(),
        query::<kube::wait::Wait>(),
        query::<kube::api_ready::ApiReady>(),
        query::<kube::writable::Writable>(),
        query::<kube::nodes_ready::NodesReady>(),
        query::<kube::leaders_renew::LeadersRenew>(),
        query::<kube::drainable::Drainable>(),
        reversible::<kube::apply::Apply>(),
        reversible::<kube::patch::Patch>(),
        reversible::<kube::delete::Delete>(),
        reversible::<kube::cordon::Cordon<true>>(),
        reversible::<kube::cordon::Cordon<false>>(),
        reversible::<kube::drain::Drain>(),
        reversible::<kube::taint::Taint>(),
        one_way::<kube::restart_pods::RestartPods>(),
        one_way::<kube::drop_mirror_pods::DropMirrorPods>(),
        one_way::<kube::remove_node::RemoveNode>(),
        one_way::<kube::write_test::WriteTest>(),
        query::<pod::why_pending::WhyPending>(),
        query::<pod::would_fit::WouldFit>(),
        query::<pod::runs::Runs>(),
        query::<kubeadm::supported::Supported>(),
        query::<kubeadm::can_leave::CanLeave>(),
        query::<kubeadm::can_join::CanJoin>(),
        query::<kubeadm::differences::Differences>(),
        query::<kubeadm::replaced::Replaced>(),
        query::<kubeadm::endpoint::Endpoint>(),
        query::<kubeadm::dependents::Dependents>(),
        reversible::<kubeadm::repoint_cluster::RepointCluster>(),
        reversible::<kubeadm::repoint_host::RepointHost>(),
        reversible::<kubeadm::token::Token>(),
        one_way::<kubeadm::test_ports::TestPorts>(),
        reversible::<kubeadm::prepare::Prepare>(),
        reversible::<kubeadm::preflight::Preflight>(),
        reversible::<kubeadm::join::Join>(),
        reversible::<kubeadm::join_worker::JoinWorker>(),
        one_way::<kubeadm::reset::Reset>(),
        one_way::<kubeadm::remove_credentials::RemoveCredentials>(),
        query::<kubelet::can_start::CanStart>(),
        query::<kubelet::matches_peers::MatchesPeers>(),
        query::<kubelet::repairable::Repairable>(),
        reversible::<kubelet::allow::Allow>(),
        reversible::<kubespray::join_etcd::JoinEtcd>(),
        one_way::<kubespray::joined::Joined>(),
        one_way::<kubespray::put_last::PutLast>(),
        query::<certificates::renewable::Renewable>(),
        reversible::<certificates::renew::Renew>(),
        reversible::<certificates::external_etcd::RenewExternalEtcd>(),
        one_way::<certificates::kubelet::Kubelet>(),
        query::<certificates::served::Served>(),
        query::<upgrade::path::Path>(),
        query::<upgrade::done::Done>(),
        query::<upgrade::etcd_storage::EtcdStorage>(),
        query::<upgrade::etcd_version::EtcdVersion>(),
        query::<upgrade::etcd_members::EtcdMembers>(),
        query::<upgrade::cgroups::Cgroups>(),
        query::<upgrade::hand_edits::HandEdits>(),
        reversible::<upgrade::stage::Stage>(),
        one_way::<upgrade::kubeadm::Kubeadm>(),
        one_way::<upgrade::install::Install>(),
        query::<kubeadm::read_patch::ReadPatch>(),
        reversible::<kubeadm::reconfigure::Reconfigure>(),
        reversible::<kubeadm::update_config::UpdateConfig>(),
        query::<address::find::Find>(),
        reversible::<address::change::ChangeAddress>(),
        query::<address::registered::Registered>(),
        reversible::<etcd::member_update::MemberUpdate>(),
        query::<ca::rotatable::Rotatable>(),
        reversible::<ca::generate::Generate>(),
        reversible::<ca::publish::Publish>(),
        reversible::<ca::rotate::Rotate>(),
        query::<ca::distributed::Distributed>(),
        query::<ca::dependents::Dependents>(),
        one_way::<ca::refresh_pods::RefreshPods>(),
        one_way::<ca::withdraw::Withdraw>(),
        query::<encryption::next_key::NextKey>(),
        reversible::<encryption::add_key::AddKey>(),
        reversible::<encryption::use_key::UseKey>(),
        one_way::<encryption::rewrite::Rewrite>(),
        query::<rbd::supported::Supported>(),
        query::<rbd::claims::Claims>(),
        query::<rbd::host::ChooseHost>(),
        query::<rbd::bound::Bound>(),
        reversible::<controller_manager::on_host::OnHost>(),
        one_way::<controller_manager::in_pod::InPod>(),
        query::<controller_manager::leads::Leads>(),
        query::<rke::proxies::Proxies>(),
        reversible::<rke::image::Image>(),
        reversible::<rke::container::Recreate>(),
        query::<rke::serves::Serves>(),
        reversible::<rke::record::Record>(),
        query::<rke2::causes::Causes>(),
        reversible::<rke2::forget_password::ForgetPassword>(),
        query::<rke2::joined::Joined>(),
    ]
});

pub fn find(name: &str) -> Option<&'static Entry> {
    CATALOGUE.iter().find(|entry| entry.name == name)
}

/// Every key that can stand as a step's action.
pub fn names() -> Vec<&'static str> {
    std::iter::once(spec::RUN).chain(CATALOGUE.iter().map(|entry| entry.name)).collect()
}

/// The JSON Schema of what a type is written as, with no references in it.
pub fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::default().for_serialize().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

fn query<T: Query>() -> Entry {
    Entry {
        name: T::NAME,
        scope: T::SCOPE,
        effect: Effect::ReadOnly,
        is_internal: T::IS_INTERNAL,
        schema: schemars::schema_for!(T).to_value(),
        outputs: schema_of::<T::Outputs>,
        #[cfg(test)]
        memo: None,
        impact: T::IMPACT,
        impact_with: |_| Some(T::IMPACT),
        inspect: |cx| {
            async { Ok(Finding::Settled(parse::<T>(&cx.request.args)?.read(cx).await?.into())) }.boxed_local()
        },
        apply: None,
        undo: None,
        verify_undo: None,
    }
}

fn one_way<T: Action>() -> Entry {
    let apply: Perform = |cx, memo| {
        async { Ok(parse::<T>(&cx.request.args)?.apply(cx, &recall::<T>(memo)?).await?.into()) }.boxed_local()
    };
    Entry {
        name: T::NAME,
        scope: T::SCOPE,
        effect: T::EFFECT,
        is_internal: T::IS_INTERNAL,
        schema: schemars::schema_for!(T).to_value(),
        outputs: schema_of::<T::Outputs>,
        #[cfg(test)]
        memo: Some(schema_of::<T::Memo>),
        impact: T::IMPACT,
        impact_with: |arguments| Some(parse::<T>(arguments).ok()?.impact()),
        inspect: |cx| async { Ok(parse::<T>(&cx.request.args)?.inspect(cx).await?.into()) }.boxed_local(),
        apply: Some(apply),
        undo: None,
        verify_undo: None,
    }
}

fn reversible<T: Reversible>() -> Entry {
    let undo: Perform = |cx, memo| {
        async { Ok(parse::<T>(&cx.request.args)?.undo(cx, &recall::<T>(memo)?).await?.into()) }.boxed_local()
    };
    let verify: VerifyUndo = |cx, memo, host_changed_since| {
        async move {
            Ok(parse::<T>(&cx.request.args)?.verify_undo(cx, &recall::<T>(memo)?, host_changed_since).await?.into())
        }
        .boxed_local()
    };
    Entry { undo: Some(undo), verify_undo: Some(verify), ..one_way::<T>() }
}

fn recall<T: Action>(memo: &Value) -> Result<T::Memo> {
    serde::Deserialize::deserialize(memo).map_err(|error| {
        Fault::new(format!("the journal's undo data cannot be read: {error}"))
            .hint("use the version of runbook that started the run")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The shape of a value, with `?` after each field that may be missing. Comments and type names are no part of it.
    fn shape(schema: &Value) -> String {
        let each = |key: &str| Some(schema[key].as_array()?.iter().map(shape).collect::<Vec<_>>());
        if let Some(fields) = schema["properties"].as_object() {
            let field = |(name, field): (&String, &Value)| {
                let is_required =
                    schema["required"].as_array().is_some_and(|names| names.contains(&name.as_str().into()));
                let may_be_missing = !is_required || field.get("default").is_some();
                format!("{name}{}: {}", if may_be_missing { "?" } else { "" }, shape(field))
            };
            return format!("{{{}}}", fields.iter().map(field).collect::<Vec<_>>().join(", "));
        }
        if let Some(variants) = each("oneOf").or(each("anyOf")) {
            return variants.join(" | ");
        }
        if let Some(items) = each("prefixItems") {
            return format!("({})", items.join(", "));
        }
        if let Some(items) = schema.get("items") {
            return format!("[{}]", shape(items));
        }
        if let Some(values) = schema.get("additionalProperties") {
            return format!("{{*: {}}}", shape(values));
        }
        let plain = ["const", "enum", "type"].into_iter().find_map(|key| schema.get(key));
        plain.map_or("any".to_owned(), |plain| plain.to_string().replace('"', ""))
    }

    /// Journals hold memos.
    /// A change here must still read the old shape: add fields only with a default, and rename none.
    #[test]
    fn the_shape_of_each_memo_is_a_stored_format() {
        let line = |entry: &Entry| Some(format!("{}: {}\n", entry.name, shape(&entry.memo?())));
        insta::assert_snapshot!("memos", CATALOGUE.iter().filter_map(line).collect::<String>());
    }

    #[test]
    fn exactly_the_actions_that_promise_an_undo_have_one() {
        for entry in CATALOGUE.iter() {
            assert_eq!(
                entry.undo.is_some(),
                matches!(entry.effect, Effect::Reversible | Effect::Commits),
                "{}",
                entry.name
            );
        }
    }
}
