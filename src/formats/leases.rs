//! Leases, which are the heartbeats of kubelets and of leaders.

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};

pub const NODE_LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";
pub const SYSTEM_LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";

/// The components that elect a leader, each through the Lease of its name.
pub const ELECTED: [&str; 2] = ["kube-controller-manager", "kube-scheduler"];

/// When a Lease was last written, in seconds since 1970, if that is sure: the holder's clock may be wrong, and before
/// 1.25 the API server does not move its own stamp on a renewal.
pub fn renewed_at(lease: &Lease) -> Option<f64> {
    const MOST_SECONDS_APART: f64 = 5.0;
    let stamped = stamp(lease)?;
    let claimed = claimed_renewal(lease)?;
    ((stamped - claimed).abs() < MOST_SECONDS_APART).then_some(stamped)
}

/// The hostname of a leader.
pub fn holder(spec: &LeaseSpec) -> &str {
    spec.holder_identity.as_deref().and_then(|identity| identity.split('_').next()).unwrap_or_default()
}

/// The later of the API server's stamp and the holder's claim, so that one slow clock makes no Lease look old.
pub fn last_renewal(lease: &Lease) -> Option<f64> {
    [stamp(lease), claimed_renewal(lease)].into_iter().flatten().reduce(f64::max)
}

fn stamp(lease: &Lease) -> Option<f64> {
    let times = lease.metadata.managed_fields.iter().flatten().filter_map(|entry| Some(entry.time.as_ref()?.0));
    Some(times.max()?.as_duration().as_secs_f64())
}

fn claimed_renewal(lease: &Lease) -> Option<f64> {
    Some(lease.spec.as_ref()?.renew_time.as_ref()?.0.as_duration().as_secs_f64())
}

/// Seconds that allow for kubelet's jitter and for stamps that are cut to whole seconds.
pub const LEASE_SLACK: f64 = 2.5;

pub fn duration(lease: &Lease) -> f64 {
    f64::from(lease.spec.as_ref().and_then(|spec| spec.lease_duration_seconds).unwrap_or(40))
}

/// A kubelet renews four times in its Lease's duration.
pub fn renewal_interval(lease: &Lease) -> f64 {
    duration(lease) / 4.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_renewal_has_a_time_only_where_server_and_holder_agree() {
        let at = |stamped: &str, claimed: &str| {
            let lease = serde_json::json!({
                "metadata": {"managedFields": [{"time": format!("1970-01-01T00:{stamped}Z")}]},
                "spec": {"renewTime": format!("1970-01-01T00:{claimed}.500000Z")},
            });
            renewed_at(&serde_json::from_value(lease).unwrap())
        };
        assert_eq!([at("01:00", "01:00"), at("01:00", "50:00"), at("50:00", "01:00")], [Some(60.0), None, None]);
    }
}
