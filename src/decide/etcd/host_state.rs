//! What a survey finds on one host that lets it in.

use std::sync::Arc;

use crate::layout::facts::host::HostFacts;
use crate::model::etcd::Status;
use crate::model::fault::{Fault, Result};

#[derive(Clone, Default)]
pub struct HostState {
    pub facts: Arc<HostFacts>,
    pub etcd_process: EtcdProcessState,
    /// By the member's own word, else by its files. `None` if it has no data.
    pub store: Option<Result<Status>>,
    /// Whether its API server is ready, if it has one and was asked.
    pub api: Option<Result<()>>,
    /// Earliest first.
    pub certificates: Vec<Expiry>,
    /// The host's clock at the survey, in seconds since 1970.
    pub clock: f64,
    pub data_bytes: i64,
    pub free_bytes: Option<i64>,
    /// Other files among the manifests that would start etcd too.
    pub twins: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum EtcdProcessState {
    #[default]
    Stopped,
    /// It runs and says nothing, as a member does that has had no quorum since it started.
    Mute,
    /// It runs, and we cannot ask it.
    Unseen(Fault),
    Serving {
        has_quorum: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct Expiry {
    pub expires: jiff::Timestamp,
    pub path: String,
}

impl HostState {
    pub fn status(&self) -> Option<&Status> {
        self.store.as_ref()?.as_ref().ok()
    }

    pub fn etcd_version(&self) -> &str {
        let told = self.status().map(|status| status.version.as_str()).filter(|version| !version.is_empty());
        told.or(self.facts.etcd.as_ref().map(|etcd| etcd.version.as_str())).unwrap_or_default()
    }

    pub fn has_quorum(&self) -> bool {
        self.etcd_process == EtcdProcessState::Serving { has_quorum: true }
    }

    /// The certificates that end within so many days, by the host's own clock.
    pub fn expiring(&self, days: u32) -> impl Iterator<Item = &Expiry> {
        let limit = self.clock + f64::from(days) * 86_400.0;
        self.certificates.iter().filter(move |certificate| certificate.expires.as_second() as f64 <= limit)
    }
}
