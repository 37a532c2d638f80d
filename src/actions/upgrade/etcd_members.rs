//! `upgrade.etcd_members`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::actions::{Query, Scope};
use crate::cluster::store::roster;
use crate::decide::etcd::versions::{self, ETCD_3_6, ONE_AT_A_TIME};
use crate::decide::etcd::zombies;
use crate::formats::version::{self, Version};
use crate::model::fault::{Fault, Result};
use crate::model::text;
use crate::operations::context::Reader;
use crate::operations::output::Output;

/// From this version on, a member corrects its database's list whenever it starts.
const REPAIRING_ETCD: Version = Version::new(3, 5, 26);

/// Before etcd goes from 3.5 to 3.6, requires that a node's database lists exactly the current members. 3.6 uses that
/// list, in which 3.5 may have left a removed member, or a voter as a learner.
#[derive(Deserialize, JsonSchema)]
pub struct EtcdMembers {
    /// The version of Kubernetes.
    version: String,
}

fn repair(image: &str) -> String {
    if Version::find(version::tag(image)).is_some_and(|running| running >= REPAIRING_ETCD) {
        return format!("restart each member, one at a time, which repairs that; {ONE_AT_A_TIME}");
    }
    let how = versions::patch_by_hand(image, REPAIRING_ETCD);
    format!("etcd {REPAIRING_ETCD} or later repairs that when it starts: {how}")
}

impl Query for EtcdMembers {
    const NAME: &str = "upgrade.etcd_members";
    const SCOPE: Scope = Scope::Node;
    const IS_INTERNAL: bool = true;
    type Outputs = ();

    async fn read(&self, cx: &Reader<'_>) -> Result<Output> {
        let host = cx.host()?;
        let target = Version::parse(&self.version)?;
        let (facts, config) = futures::try_join!(cx.cluster.facts(&host.name), cx.cluster.configuration())?;
        if !facts.layout.topology.is_stacked() || versions::installed_by(target, versions::pinned(&config)) < ETCD_3_6 {
            return Ok(Output::new(format!("{target} does not upgrade etcd to {ETCD_3_6} on {}", host.name)));
        }
        let status = cx.cluster.etcd(&host.name).await?.status().await?;
        if Version::find_minor(&status.version).is_some_and(|running| running >= ETCD_3_6) {
            return Ok(Output::new(format!("{} runs etcd {} already", host.name, status.version)));
        }
        let etcd = facts.member(&host.name)?;
        let stored =
            roster::read(host, &etcd.data_dir).await.map_err(|fault| fault.hint("check that file, and try again"))?;
        let membership = cx.cluster.membership().await?;
        let live: Vec<_> = membership.members.into_iter().map(|entry| entry.member).collect();
        let differences: Vec<String> = zombies::differences(&live, &stored).iter().map(ToString::to_string).collect();
        if differences.is_empty() {
            return Ok(Output::new(format!(
                "the database on {} lists {}",
                host.name,
                text::count(live.len(), "member")
            )));
        }
        let found = text::list(&differences);
        Err(Fault::new(format!(
            "etcd {ETCD_3_6} would use the member list in the database on {}, which has {found}",
            host.name
        ))
        .hint(repair(etcd.image.as_deref().unwrap_or_default())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_repair_keeps_the_registry_and_never_downgrades() {
        for (image, advice) in [
            ("r:5000/etcd:3.5.21-0", "s|r:5000/etcd:3.5.21-0|r:5000/etcd:3.5.26-0|"),
            ("r/etcd:3.5.21-0@sha256:ab", "s|r/etcd:3.5.21-0@sha256:ab|r/etcd:3.5.26-0|"),
            ("r/etcd:v3.5.30", "restart each member"),
        ] {
            assert!(repair(image).contains(advice), "{}", repair(image));
        }
    }
}
