//! `upgrade.etcd_storage`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Query, Scope};
use crate::decide::hand_edits::storage::{Location, Storage};
use crate::layout::paths::KUBEADM_BACKUPS_DIR;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::model::text::mebibytes;
use crate::operations::context::Reader;
use crate::operations::output::Output;
use crate::shell::{one_liner, script};

/// For the binaries and images, which arrive before the copy is made, and for what etcd writes meanwhile.
const RESERVE_BYTES: i64 = 1 << 30;

/// Requires that kubeadm's new etcd manifest will use the node's current data, and that there is disk space for
/// kubeadm's backup of it.
#[derive(Deserialize, JsonSchema)]
pub struct EtcdStorage {
    /// Whether kubeadm gets patches, which may mount a separate write-ahead log again.
    #[serde(default)]
    patched: bool,
}

/// A link or a bind mount gives one directory two paths.
async fn stays(cx: &Reader<'_>, location: &Location) -> Result<bool> {
    let Location { now: Some(now), after: Some(after) } = location else { return Ok(false) };
    let look = one_liner!(
        r#"[ "$(stat -Lc %d:%i "$NOW")" = "$(stat -Lc %d:%i "$AFTER" || echo missing)" ]"#,
        NOW = now,
        AFTER = after
    );
    Ok(cx.inspect(look).await?.rc == 0)
}

fn would_move(host: &HostName, what: &str, location: &Location) -> Fault {
    let nowhere = "a directory outside any hostPath volume";
    let now = location.now.as_deref().unwrap_or(nowhere);
    let after = location.after.as_deref().unwrap_or(nowhere);
    Fault::new(format!("on {host}, etcd keeps its {what} in {now}, and kubeadm would start it on {after}"))
}

fn data_hint(host: &HostName, data: &Location) -> String {
    let edit = "`kubectl -n kube-system edit configmap kubeadm-config`";
    match (&data.now, &data.after) {
        (Some(now), Some(after)) => format!(
            "that would lose data; if every control-plane node uses {now}, set etcd.local.dataDir to it with {edit}; \
             otherwise rename {after} on {host}, and run `ln -s {now} {after}` there"
        ),
        (Some(now), None) => {
            format!("set etcd.local.dataDir to {now}, and remove data-dir from etcd's extraArgs, with {edit}")
        }
        (None, _) => format!("back up with etcd-backup, and put the data of {host} on a hostPath volume"),
    }
}

/// Gives the size of the data in bytes.
async fn require_space(cx: &Reader<'_>, data_dir: &str) -> Result<i64> {
    let host = cx.host()?;
    let measured = host.sections(cx.for_step(script!("scripts/measure.sh", DATA = data_dir))).await?;
    let Some((size, free)) = measured.kib("data-kib").zip(measured.kib("free-kib")) else {
        return Err(Fault::new(format!(
            "on {}, {data_dir} or the space in {KUBEADM_BACKUPS_DIR} cannot be measured",
            host.name
        ))
        .hint("check that `du` and `df` work on them"));
    };
    let needed = size.saturating_add(RESERVE_BYTES);
    if free >= needed {
        return Ok(size);
    }
    let message = format!(
        "on {}, kubeadm copies etcd's data ({}) to {KUBEADM_BACKUPS_DIR}, which has {} free and needs {}",
        host.name,
        mebibytes(size),
        mebibytes(free),
        mebibytes(needed)
    );
    Err(Fault::new(message)
        .hint(format!("free some space; earlier upgrades' copies are {KUBEADM_BACKUPS_DIR}/kubeadm-backup-etcd-*")))
}

impl Query for EtcdStorage {
    const NAME: &str = "upgrade.etcd_storage";
    const SCOPE: Scope = Scope::Node;
    const IS_INTERNAL: bool = true;
    type Outputs = ();

    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        let host = &cx.host()?.name;
        let (facts, config) = futures::try_join!(cx.cluster.facts(host), cx.cluster.configuration())?;
        if !facts.layout.topology.is_stacked() {
            return Ok(Output::new(format!("kubeadm does not manage an etcd on {host}")));
        }
        let storage = Storage::of(&facts.member(host)?.settings, &config);
        if !stays(cx, &storage.data).await? {
            return Err(would_move(host, "data", &storage.data).hint(data_hint(host, &storage.data)));
        }
        if !self.patched && !stays(cx, &storage.log).await? {
            return Err(would_move(host, "write-ahead log", &storage.log)
                .hint("that would lose data; write a kubeadm patch that keeps it there, and add -e patches=DIR"));
        }
        let data_dir = storage.data.now.unwrap_or_default();
        let size = require_space(cx, &data_dir).await?;
        Ok(Output::new(format!(
            "on {host}, etcd's data stays in {data_dir}, and there is space for a copy ({})",
            mebibytes(size)
        )))
    }
}
