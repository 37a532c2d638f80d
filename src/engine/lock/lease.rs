//! The Lease: the lock of a run that has only a kubeconfig, and the sign by which such a run sees one over SSH.

use k8s_openapi::api::coordination::v1::Lease;
use serde_json::json;

use super::{Holder, LockStatus};
use crate::formats::leases::SYSTEM_LEASES;
use crate::model::fault::Result;
use crate::model::to_value;
use crate::transport::Permit;
use crate::transport::kube::{ApiServer, Write};

/// Stands among the locked hosts. No host can have this name.
pub const LEASE: &str = "the Lease kube-system/runbook";
const NAME: &str = "runbook";
const HOLDER: &str = "runbook/holder";

/// The tests say whose Lease may be replaced or deleted.
pub(super) enum Call<'a> {
    Show,
    Take(&'a Permit, &'a Holder, &'a dyn Fn(&Holder) -> bool),
    Release(&'a Permit, &'a dyn Fn(&Holder) -> bool),
}

fn status_of(lease: &Lease) -> LockStatus {
    let noted = lease.metadata.annotations.as_ref().and_then(|notes| serde_json::from_str(notes.get(HOLDER)?).ok());
    let spec = lease.spec.clone().unwrap_or_default();
    let age = spec.acquire_time.map_or(0, |since| jiff::Timestamp::now().as_second() - since.0.as_second());
    let holder = Holder { run: spec.holder_identity.unwrap_or_default(), ..noted.unwrap_or_default() };
    LockStatus { holder, age: age.max(0).unsigned_abs(), is_connected: false }
}

/// Each write names the version that it has seen, so of two rivals one gets a conflict, and then sees the other.
pub(super) async fn call(api: &ApiServer, call: Call<'_>) -> Result<Option<LockStatus>> {
    let path = format!("{SYSTEM_LEASES}/{NAME}");
    let read = async || api.get(&path).await?.object::<Lease>();
    let present = read().await?;
    let seen = present.as_ref().map(status_of);
    let version = present.and_then(|lease| lease.metadata.resource_version);
    let held_by = |me: &Holder| {
        json!({
            "metadata": {"name": NAME, "resourceVersion": version, "annotations": {HOLDER: to_value(me).to_string()}},
            "spec": {"holderIdentity": me.run, "acquireTime": format!("{:.6}", jiff::Timestamp::now())},
        })
    };
    let reply = match (call, &seen) {
        (Call::Take(permit, me, _), None) => api.write(permit, SYSTEM_LEASES, Write::Create(&held_by(me))).await?,
        (Call::Take(permit, me, may_replace), Some(seen)) if may_replace(&seen.holder) => {
            api.write(permit, &path, Write::Replace(&held_by(me))).await?
        }
        (Call::Release(permit, may_delete), Some(seen)) if may_delete(&seen.holder) => {
            api.write(permit, &path, Write::Delete(&json!({"preconditions": {"resourceVersion": version}}))).await?
        }
        _ => return Ok(seen),
    };
    if reply.status != 409 {
        reply.ok()?;
    }
    Ok(read().await?.as_ref().map(status_of))
}
