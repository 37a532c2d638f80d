//! The note that a restore leaves on the nodes. Without it, old members that come back would outvote the restored one.

use serde::{Deserialize, Serialize};

use super::certificate::key_pins;
use crate::transport::etcd::{Id, Status};

pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Supersession {
    pub format: u32,
    pub run: String,
    /// The hash of the CA's public key.
    pub ca: String,
    pub old_clusters: Vec<Id>,
    pub new_cluster: Id,
    /// Far above all that the old clusters had reached.
    pub revision: i64,
}

impl Supersession {
    /// Reads one note a line.
    pub fn parse_all(text: &str) -> Vec<Self> {
        text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// IDs follow from addresses, so one can recur: under a new CA, or after a restore by hand with a higher revision.
    pub fn covers(&self, ca: &str, status: &Status) -> bool {
        self.old_clusters.contains(&status.cluster)
            && status.revision < self.revision
            && key_pins(ca).contains(&self.ca)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_1_note_covers_only_the_old_cluster_under_its_own_ca() {
        let notes = Supersession::parse_all(include_str!("../../tests/fixtures/v1/restore.json"));
        let ([note], ca) = (&notes[..], include_str!("../../tests/fixtures/v1/ca.crt")) else { panic!("{notes:?}") };
        let old = Status { cluster: note.old_clusters[0], revision: 900, ..Status::default() };
        assert!(note.covers(ca, &old) && !note.covers("", &old));
        assert!(!note.covers(ca, &Status { cluster: note.new_cluster, ..old.clone() }));
        assert!(!note.covers(ca, &Status { revision: note.revision, ..old }));
    }
}
