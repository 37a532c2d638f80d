//! The marker that a restore leaves on the nodes.
//! Without it, old members that come back would outvote the restored one.

use serde::{Deserialize, Serialize};

use super::certificate::key_pins;
use crate::model::etcd::{Id, Status};

pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RestoreMarker {
    pub format: u32,
    pub run: String,
    /// The hash of the CA's public key.
    pub ca: String,
    pub new_cluster: Id,
    /// Far above all that any earlier cluster or note had reached.
    pub revision: i64,
    /// etcd 3.4 goes on listing them in the restored database.
    pub old_members: Vec<Id>,
}

impl RestoreMarker {
    /// Reads one note a line.
    pub fn parse_all(text: &str) -> Vec<Self> {
        text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// The latest restore under this CA, if the store is from before it. No old ID is needed, as none may have been in
    /// sight then; a cluster that was restored by hand since has the higher revision.
    pub fn over<'a>(markers: impl Iterator<Item = &'a Self>, ca: &str, status: &Status) -> Option<&'a Self> {
        let latest = markers.filter(|marker| key_pins(ca).contains(&marker.ca)).max_by_key(|marker| marker.revision)?;
        (status.cluster != latest.new_cluster && status.revision < latest.revision).then_some(latest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    const CA: &str = include_str!("../../tests/fixtures/v1/ca.crt");

    #[test]
    fn a_version_1_note_covers_every_earlier_cluster_under_its_own_ca() {
        let marker = RestoreMarker::parse_all(include_str!("../../tests/fixtures/v1/restore.json")).remove(0);
        let later = RestoreMarker { new_cluster: Id(2), revision: 2 * marker.revision, ..marker.clone() };
        let is_over = |markers: &[&RestoreMarker], ca, cluster, revision| {
            RestoreMarker::over(markers.iter().copied(), ca, &Status { cluster, revision, ..Status::default() })
                .is_some()
        };
        assert!(is_over(&[&marker], CA, Id(1), 900) && !is_over(&[&marker], "", Id(1), 900));
        assert!(!is_over(&[&marker], CA, marker.new_cluster, 900) && !is_over(&[&marker], CA, Id(1), marker.revision));
        assert!(
            is_over(&[&later, &marker], CA, marker.new_cluster, 900) && !is_over(&[&later, &marker], CA, Id(2), 900)
        );
    }
}
