//! Reads the Nodes, and the Leases of the nodes and the elected leaders.

use std::time::Duration;

use futures::future::try_join_all;
use k8s_openapi::api::coordination::v1::Lease;

use crate::cluster::{Cluster, clock};
use crate::decide::health::heartbeats::{Heartbeats, Leader, earliest_now, may_have_no_leader, overdue};
use crate::formats::leases::{self, ELECTED, NODE_LEASES, SYSTEM_LEASES};
use crate::model::fault::Result;

/// A leader renews every 2 s.
const RENEWAL_TIME: Duration = Duration::from_millis(2500);

pub async fn read(cluster: &Cluster) -> Result<Heartbeats> {
    let path = |component: &str| format!("{SYSTEM_LEASES}/{component}");
    let elected = ELECTED.map(async |component| cluster.get::<Lease>(&path(component)).await);
    let (nodes, of_nodes, elected) =
        futures::try_join!(cluster.nodes(), cluster.list::<Lease>(NODE_LEASES), try_join_all(elected))?;

    let server = cluster.api().await?.host;
    let is_host = cluster.hosts().contains(&server);
    let now = if is_host { cluster.facts(&server).await?.clock() } else { clock::local_clock() };
    let sure_now = earliest_now(of_nodes.iter().chain(elected.iter().flatten()), [now, clock::local_clock()]);

    let leader = async |(component, lease): (&'static str, Lease)| {
        let mut is_stale = may_have_no_leader(&lease, now);
        if is_stale {
            tokio::time::sleep(RENEWAL_TIME).await;
            is_stale = cluster.get::<Lease>(&path(component)).await?.is_some_and(|again| again.spec == lease.spec);
        }
        let spec = lease.spec.unwrap_or_default();
        let renewed = spec.renew_time.as_ref().map(|time| time.0.strftime("%F %T UTC").to_string());
        let stale_since = is_stale.then(|| renewed.unwrap_or("its creation".to_owned()));
        Result::Ok(Leader { component, holder: leases::holder(&spec).to_owned(), stale_since })
    };
    let held = ELECTED.into_iter().zip(elected).filter_map(|(component, lease)| Some((component, lease?)));
    let leaders = try_join_all(held.map(leader)).await?;
    Ok(Heartbeats { nodes, overdue: overdue(&of_nodes, sure_now), leaders, now: sure_now })
}
