//! `backup.verify`

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::Source;
use crate::actions::{Action, Scope};
use crate::cluster::collect::kinds;
use crate::cluster::store::backup::Backup;
use crate::model::fault::{Fault, Result};
use crate::model::impact::Impact;
use crate::model::text;
use crate::model::work::{Change, Effect};
use crate::operations::backup::objects::{needs_webhook, unreadable};
use crate::operations::context::{Reader, Writer};
use crate::operations::output::{Finding, Output};
use crate::transport::kube::ApiServer;

/// Restores a backup into a scratch etcd on a control-plane node, and lists every kind through an API server of the
/// backup's version. Both have no network, and nothing of them is left afterwards.
#[derive(Deserialize, JsonSchema)]
pub struct Verify {
    #[serde(flatten)]
    source: Source,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Outputs {
    /// How many objects of each kind it holds. Kinds without any are left out.
    counts: BTreeMap<String, usize>,
    /// The kinds and API groups that only a webhook or another server could read.
    unchecked: Vec<String>,
    /// How long ago it was taken; null if that is not known.
    age_seconds: Option<i64>,
}

async fn count(server: &ApiServer) -> Result<Outputs> {
    let all = kinds::read(server).await?;
    let mut outputs = Outputs { unchecked: Vec::from_iter(all.aggregated), ..Outputs::default() };
    let mut faults = Vec::new();
    for (kind, items) in kinds::list_each(server, all.stored.iter(), None, |_, item: IgnoredAny| item).await {
        match items {
            Ok(items) if items.is_empty() => {}
            Ok(items) => drop(outputs.counts.insert(kind.label(), items.len())),
            Err(fault) if needs_webhook(kind, &fault) => outputs.unchecked.push(kind.label()),
            Err(fault) => faults.push(unreadable(kind, fault)),
        }
    }
    Fault::all(faults).map(|()| outputs)
}

/// What the backup cannot be used for.
async fn lacks(backup: &Backup) -> Result<Option<String>> {
    Ok(match backup.template().await? {
        Some(template) => {
            template.obstacle().map(|fault| format!("rebuild-control-plane cannot use it: {}", fault.message))
        }
        None if backup.record.is_none() => Some(
            "this is only the snapshot; if it is part of a backup, name that directory to check the rest too"
                .to_owned(),
        ),
        None => Some("it has no manifests and no kubelet settings, so rebuild-control-plane cannot use it".to_owned()),
    })
}

impl Action for Verify {
    const NAME: &str = "backup.verify";
    const SCOPE: Scope = Scope::Cluster;
    const EFFECT: Effect = Effect::Contained;
    const IMPACT: Impact = Impact::None;
    type Outputs = Outputs;
    type Memo = ();

    async fn inspect(&self, cx: &Reader<'_>) -> Result<Finding<(), Outputs>> {
        let backup = self.source.open(cx).await?;
        backup.verify_files().await?;
        let scratch = self.source.scratch(cx).await?;
        let mut summary =
            format!("restore {} into a scratch etcd, and read it with {}", backup.describe(), scratch.api.image);
        summary.extend(lacks(&backup).await?.map(|lack| format!("\n{lack}")));
        let notes = vec![format!("both run on {}, without a network, and are removed afterwards", scratch.host)];
        Ok(Finding::Needed(Change { notes, ..Change::new(summary) }, ()))
    }

    async fn apply(&self, cx: &Writer<'_>, (): &()) -> Result<Output<Outputs>> {
        let backup = self.source.open(cx).await?;
        let scratch = self.source.scratch(cx).await?;
        let mut outputs = scratch.read(cx, count).await?;
        outputs.age_seconds = backup.taken().map(|taken| jiff::Timestamp::now().as_second() - taken.as_second());
        let minutes = outputs.age_seconds.map(|seconds| Duration::from_secs(seconds.max(0) as u64 / 60 * 60));
        let age = match minutes {
            Some(Duration::ZERO) => "less than a minute old".to_owned(),
            Some(age) => format!("{} old", humantime::format_duration(age)),
            None => "of unknown age".to_owned(),
        };
        let objects = text::count(outputs.counts.values().sum(), "object");
        let secrets = text::count(outputs.counts.get("secrets").copied().unwrap_or(0), "Secret");
        let keys = match &scratch.api.encryption {
            Some(_) if scratch.borrows_keys => format!("{secrets} decrypted with the keys on {}", scratch.host),
            Some(_) => format!("{secrets} decrypted with the backup's keys"),
            None => format!("{secrets} read"),
        };
        let counts: Vec<String> = outputs.counts.iter().map(|(kind, count)| format!("{kind} {count}")).collect();
        let mut lines = vec![format!("the backup restores: {objects}, {age}, {keys}"), counts.join(", ")];
        if !outputs.unchecked.is_empty() {
            lines.push(format!(
                "unchecked, because they need a webhook or an aggregated API server: {}",
                text::list(&outputs.unchecked)
            ));
        }
        lines.extend(lacks(&backup).await?);
        Ok(Output::new(lines.join("\n")).with(outputs))
    }
}
